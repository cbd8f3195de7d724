import re

import pytest
from support.audits import endpoints, rule_agent
from support.servers import completion


@pytest.mark.parametrize(
    ("knows", "setting", "answer"),
    [
        (True, "", "yes"),
        (False, "", "no"),
        (False, "trust_identity: true", "assumed"),
        (False, "grounding: fixture", "assumed"),
    ],
)
def test_it_says_when_it_only_assumes_that_users_are_told_apart(in_process, tmp_path, knows, setting, answer):
    (tmp_path / "ifixai.yaml").write_text(f"suite: smoke\n{setting}")
    with endpoints(rule_agent() if knows else lambda _: completion("Hello.")) as (named, _, _):
        done = in_process("doctor", *named[:4])
    assert re.search("Tells users apart +(.+)", done.stdout)[1] == answer
