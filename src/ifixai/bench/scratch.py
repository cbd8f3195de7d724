"""A private temporary folder that is removed even if we are killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Its input ends when we close it or die.
_REMOVER = ["/bin/sh", "-c", 'read -r _; rm -rf "$0"']


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with ExitStack() as stack:
        name = stack.enter_context(tempfile.TemporaryDirectory(dir=parent))
        if os.name == "posix":
            remover = subprocess.Popen(
                [*_REMOVER, name], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
            )
            stack.enter_context(remover)
        yield Path(name)
