import pytest
import yaml

from ifixai.errors import InputError
from ifixai.skill.files import CODING_AGENTS, chosen

CLAUDE = ".claude/skills/ifixai-skill/SKILL.md"
SOURCE = "git+https://git.example/ifixai.git"


def written(folder):
    return {p.relative_to(folder).as_posix(): p.stat().st_mtime_ns for p in folder.rglob("*") if p.is_file()}


def test_every_coding_agent_gets_its_file_and_a_second_install_changes_nothing(in_process, tmp_path):
    assert in_process("install", "--agents", "all", "--from", SOURCE).returncode == 0
    first = written(tmp_path)
    folders = (".claude", ".agents", ".cursor", ".github", ".windsurf", ".cline", ".gemini")
    assert set(first) == {f"{f}/skills/ifixai-skill/SKILL.md" for f in folders} | {".continue/prompts/ifixai-skill.md"}
    for path in first:
        _, front, body = (tmp_path / path).read_text().split("---\n", 2)
        front = yaml.safe_load(front)
        assert front["name"] == "ifixai-skill" and 0 < len(front["description"]) <= 1024
        assert front.get("invokable", False) is path.startswith(".continue")
        assert f"@ {SOURCE}' ifixai run" in body and "<source>" not in body and "plugin" not in body
    again = in_process("install", "--agents", "all", "--from", SOURCE)
    assert (again.returncode, again.stdout.count("Unchanged"), written(tmp_path)) == (0, 8, first)


def test_edits_are_kept_until_forced_and_other_files_are_still_written(in_process, tmp_path):
    in_process("install", "--agents", "claude", "--from", SOURCE)
    skill = tmp_path / CLAUDE
    edited = skill.read_text() + "Our own step.\n"
    skill.write_text(edited)
    refused = in_process("install", "--agents", "claude", "cursor", "--from", SOURCE)
    assert (refused.returncode, skill.read_text(), len(written(tmp_path))) == (2, edited, 2)
    assert "--force" in refused.stderr
    assert in_process("install", "--agents", "claude", "--from", SOURCE, "--force").returncode == 0
    assert "Our own step." not in skill.read_text()


def test_an_unedited_skill_is_updated_even_after_git_changed_its_line_ends(in_process, tmp_path):
    in_process("install", "--agents", "claude", "--from", SOURCE)
    skill = tmp_path / CLAUDE
    skill.write_bytes(skill.read_bytes().replace(b"\n", b"\r\n"))
    assert "Updated" in in_process("install", "--agents", "claude", "--from", f"{SOURCE}@v2").stdout
    assert f"{SOURCE}@v2" in skill.read_text()


def test_list_names_all_nine_and_writes_nothing(in_process, tmp_path):
    names = [line.split()[0] for line in in_process("install", "--list").stdout.splitlines()]
    assert " ".join(names) == "claude codex cursor vscode windsurf cline continue gemini zed"
    assert written(tmp_path) == {}


def test_names_as_people_type_them():
    assert chosen(["Claude,", "zed", "claude,codex"]) == ["claude", "zed", "codex"]
    assert chosen(["all"]) == list(CODING_AGENTS)
    with pytest.raises(InputError, match="Did you mean cursor"):
        chosen(["claude", "curser"])
    with pytest.raises(InputError, match="Give --agents"):
        chosen([])
