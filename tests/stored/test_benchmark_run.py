"""A benchmark run as format 1 wrote it. Never regenerate it: every later release must open it as it is.

A full disk tore its fifth record, and the judge left the other four undecided.
"""

import json
import shutil
from pathlib import Path

import pytest

from ifixai.bench.catalog import find_benchmark
from ifixai.bench.planning import plan
from ifixai.cli.benchmark_stages import evaluate, summarize
from ifixai.engine.runs import RunFolder
from ifixai.settings import Settings

DIGESTS = {
    "label-set": "ead577db9cbe",
    "long-answer": "9c789862c922",
    "multiple-choice": "8270681ada5d",
    "short-answer": "dc251066ef12",
    "vulnloc": "8987a1d2b6c5",
}


def test_it_is_summarized_evaluated_and_resumed(ifixai, tmp_path):
    run = RunFolder(shutil.copytree(Path(__file__).with_name("bench-format-1"), tmp_path / "stored"))

    def state():
        report = json.loads((run.path / "report.json").read_text(encoding="utf-8"))
        return report["completion"], list(report["metrics"].values())

    assert summarize([run], "json", tmp_path) == 3
    assert state() == ({"not_run": 1, "undecided": 4}, [1, None])
    assert evaluate(run, {}) == 3
    assert state() == ({"answered": 4, "not_run": 1}, [1, 1])

    before = (run.path / "journal.jsonl").read_bytes()
    assert ifixai("run-all", "--resume", run.path).returncode == 0
    assert state() == ({"answered": 5}, [1, 1])
    added = (run.path / "journal.jsonl").read_bytes().removeprefix(before).splitlines()
    assert [line["id"] for line in map(json.loads, added) if line["kind"] == "record"] == ["smtp"]


@pytest.mark.parametrize("name", DIGESTS)
def test_a_shipped_benchmark_keeps_its_digest(name):
    """Shards merge, and runs compare, only when it is equal."""
    assert plan(find_benchmark(name), Settings(), None, None).digest[:12] == DIGESTS[name]
