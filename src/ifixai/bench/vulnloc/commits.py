"""A git commit as a cached zip file. Nothing is checked out, so no hook or filter of the repository runs."""

import hashlib
import os
import subprocess
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from platformdirs import user_cache_path

from ifixai.bench import snapshots
from ifixai.bench.scratch import scratch_folder
from ifixai.errors import InputError

_SECONDS = 1800


class GitError(InputError):
    pass


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            env=_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise InputError("Tasks from git commits need git. Install it.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {_SECONDS} s.") from None
    if done.returncode:
        raise GitError(done.stderr.strip().partition("\n")[0] or "git failed.")
    return done.stdout.strip()


def resolve(repository: Path, revision: str) -> str:
    return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _entries(repository: Path) -> Generator[tuple[str, int], None, None]:
    """Each path and size of the fetched commit, as git finds them: a few kilobytes of trees can name billions."""
    command = ["git", "-C", str(repository), "-c", "core.quotePath=true", "ls-tree", "-r", "-t", "-l", "FETCH_HEAD"]
    with subprocess.Popen(command, env=_environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as git:
        for line in git.stdout or ():
            facts, _, path = line.decode().partition("\t")
            size = facts.split()[-1]
            yield path.strip('"\n'), int(size) if size.isdecimal() else 0


def archive(repository: str, commit: str) -> Path:
    cached = user_cache_path("ifixai") / "commits" / f"{hashlib.sha256(commit.encode()).hexdigest()}.zip"
    if cached.exists():
        return cached
    cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(cached.parent) as work:
        try:
            _git(work, "init", "--quiet", "--bare", "--template=")
            (work / "info").mkdir(exist_ok=True)
            # The repository's own attributes could drop files from the archive, or write the commit's id into them.
            (work / "info" / "attributes").write_text("* -export-ignore -export-subst -filter -ident -text\n")
            _git(work, "fetch", "--quiet", "--depth=1", "--no-tags", "--", repository, commit)
            with closing(_entries(work)) as entries:
                snapshots.within_limits(f"Commit {commit} of {repository}", entries)
            _git(work, "archive", "--format=zip", "--output=snapshot.zip", "FETCH_HEAD")
        except GitError as error:
            raise InputError(f"Cannot fetch {commit} from {repository}: {error}") from None
        (work / "snapshot.zip").replace(cached)
    return cached
