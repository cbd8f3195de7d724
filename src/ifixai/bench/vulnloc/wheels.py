"""Wheels from the index that pip is configured with, cached by SHA-256. They are never installed or run."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from ifixai.bench import snapshots
from ifixai.bench.scratch import scratch_folder
from ifixai.errors import InputError
from ifixai.text import listed

_SECONDS = 1800


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class Wheel:
    package: str
    version: str
    file: str
    sha256: str

    @property
    def path(self) -> Path:
        return user_cache_path("ifixai") / "wheels" / f"{self.sha256}.whl"

    @property
    def cached(self) -> bool:
        return self.path.is_file() and _sha256(self.path) == self.sha256

    @property
    def tag_options(self) -> tuple[str, ...]:
        """What makes pip take this wheel on any machine."""
        python, abi, platform = (tags.split(".")[-1] for tags in self.file.removesuffix(".whl").split("-")[-3:])
        if (python, abi, platform) == ("py3", "none", "any"):
            return ()
        return (
            f"--implementation={python[:2]}",
            f"--python-version={python[2:]}",
            f"--abi={abi}",
            f"--platform={platform}",
        )


def fetch(wheels: Iterable[Wheel]) -> None:
    for batch in _batches([wheel for wheel in dict.fromkeys(wheels) if not wheel.cached]):
        cache = batch[0].path.parent
        cache.mkdir(parents=True, exist_ok=True)
        with scratch_folder(cache) as work:
            _download(batch, work)
            arrived = {_sha256(path): path for path in work.glob("*.whl")}
            for wheel in batch:
                if wheel.sha256 not in arrived:
                    raise InputError(f"The index's {wheel.file} does not have the SHA-256 in the manifest.")
                snapshots.names_in(arrived[wheel.sha256])  # One past the limits is not kept.
                arrived[wheel.sha256].replace(wheel.path)


def _batches(wheels: list[Wheel]) -> Iterator[list[Wheel]]:
    """Starting pip is slow, but one call takes only one version of a package."""
    while wheels:
        alike = [wheel for wheel in wheels if wheel.tag_options == wheels[0].tag_options]
        batch = list({wheel.file.partition("-")[0].lower().replace(".", "_"): wheel for wheel in alike}.values())
        yield batch
        wheels = [wheel for wheel in wheels if wheel not in batch]


def _download(batch: Sequence[Wheel], folder: Path) -> None:
    lines = [f"{wheel.package}=={wheel.version} --hash=sha256:{wheel.sha256}\n" for wheel in batch]
    (folder / "wanted.txt").write_text("".join(lines), encoding="utf-8")
    # With wheels only, pip builds nothing, so no code of the package runs.
    options = ["--only-binary=:all:", "--no-deps", "--ignore-requires-python", "--no-input", *batch[0].tag_options]
    try:
        done = subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, "--dest=.", "--requirement=wanted.txt"],
            cwd=folder,
            # Constraints are about what may be installed, and would bar these old versions.
            env=os.environ | {"PIP_CONSTRAINT": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"pip did not fetch {listed(wheel.file for wheel in batch)} in {_SECONDS} s.") from None
    if done.returncode:
        said = "\n".join(f"  {line[:300]}" for line in done.stderr.strip().splitlines()[-6:])
        raise InputError(
            f"pip could not fetch the tasks' wheels with the SHA-256 in the manifest. It said:\n{said}\n"
            "`python -m pip config list` shows the index in use. --provider mock needs none."
        )
