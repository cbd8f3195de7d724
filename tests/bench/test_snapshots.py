import stat
import zipfile

import pytest

from ifixai.bench import snapshots
from ifixai.errors import InputError


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


@pytest.mark.parametrize("name", ["../out.py", "/abs.py", "a/../../out.py", "..\\out.py", "C:/out.py"])
def test_an_unsafe_path_refuses_the_whole_archive(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("fine.py", "")
        archive.writestr(name, "")
    with pytest.raises(InputError, match="unsafe path"):
        snapshots.unpack(tmp_path / "a.zip", tmp_path / "in/side")
    assert names(tmp_path) == ["a.zip"]


def test_links_and_history_are_left_out_of_an_archive(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(link, "../elsewhere")
        archive.writestr(".git/HEAD", "")
        archive.writestr("pkg/a.py", "")
    snapshots.unpack(tmp_path / "a.zip", tmp_path / "out")
    assert names(tmp_path / "out") == ["pkg/a.py"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 1000), ("MAX_FILES", 1)])
def test_an_archive_past_a_limit_is_refused_unopened(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(snapshots, limit, value)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "0" * 600)
        archive.writestr("b", "0" * 600)
    with pytest.raises(InputError, match="the most for a task"):
        snapshots.unpack(tmp_path / "a.zip", tmp_path / "out")
    assert names(tmp_path) == ["a.zip"]


def test_a_copy_holds_no_link_history_or_answers(tmp_path):
    results = ("results/run/manifest.json", "results/run/journal.jsonl", "results/merged-0123abcd/report.json")
    for name in ("a.py", "lib/b.py", ".git/HEAD", *results):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "source" / name).write_text(name)
    (tmp_path / "private").mkdir()
    (tmp_path / "private/note").write_text("private")
    (tmp_path / "source/file-link").symlink_to(tmp_path / "private/note")
    (tmp_path / "source/folder-link").symlink_to(tmp_path / "private")
    snapshots.copy(tmp_path / "source", tmp_path / "out")
    assert names(tmp_path / "out") == ["a.py", "lib/b.py"]
