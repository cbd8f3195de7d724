"""Pick a sandbox, and prove that it works before a run spends anything."""

import sys

from ifixai.bench.sandboxes.base import SandboxError, SandboxKind
from ifixai.bench.sandboxes.bwrap import Bubblewrap
from ifixai.bench.sandboxes.docker import Docker
from ifixai.bench.sandboxes.kubernetes import Kubernetes
from ifixai.bench.scratch import scratch_folder
from ifixai.errors import InputError

_KINDS: dict[str, type[Bubblewrap | Docker | Kubernetes]] = {
    "bwrap": Bubblewrap,
    "docker": Docker,
    "kubernetes": Kubernetes,
}
SANDBOX_NAMES = tuple(_KINDS)

# A sandbox in which the usual tools fail would give every model a low score, and no error.
_TRIAL = """
set -o pipefail
find . -type f | sort | head -n 1 | xargs cat | grep . | sed -n p || exit
if touch written 2>/dev/null; then echo "but /repo can be written to"; fi
if [ "$UID" = 0 ]; then echo "but commands run as root"; fi
"""


async def choose_sandbox(name: str | None) -> SandboxKind:
    """The named sandbox, or this system's default. There is no falling back, least of all to the host."""
    name = name or ("bwrap" if sys.platform == "linux" else "docker")
    if name not in _KINDS:
        raise InputError(f"There is no sandbox named {name!r}. Choose one of: {', '.join(SANDBOX_NAMES)}.")
    if name == "bwrap" and sys.platform != "linux":
        raise InputError("The bwrap sandbox runs only on Linux. Use --sandbox docker.")
    kind = _KINDS[name]()
    try:
        await _try_out(kind)
    except SandboxError as error:
        raise InputError(f"The {name} sandbox does not work here. {error}\n{kind.advice}") from error
    return kind


async def _try_out(kind: SandboxKind) -> None:
    with scratch_folder() as folder:
        (folder / "trial").write_bytes(b"readable\n")
        async with kind.open(folder) as sandbox:
            result = await sandbox.run(_TRIAL, seconds=30, max_chars=500)
    if (result.output, result.exit_code) != ("readable\n", 0):
        raise SandboxError(f"A trial command gave: {' '.join(result.output.split()) or 'no output'}")
