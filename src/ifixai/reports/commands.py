"""Commands that the terminal and the page give for copying."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ifixai.engine.runs import RunFolder


def run_name(folder: "RunFolder") -> str:
    """How to name this run in a command: its id, or its folder when that is not in the usual place."""
    usual = folder.path.parent.resolve() == Path("ifixai-results").resolve()
    return shlex.quote(folder.id if usual else str(folder.path))


def resume_command(folder: "RunFolder", command: str = "run") -> str:
    return f"ifixai {command} --resume {run_name(folder)}"
