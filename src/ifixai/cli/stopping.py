"""Running work that can be stopped and resumed."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import typer

from ifixai.cli.console import warn
from ifixai.errors import Halt

Result = TypeVar("Result")


def resumably(work: Coroutine[Any, Any, Result], way_back: Callable[[], str | None]) -> Result:
    """Run `work`. On Ctrl-C or a halt, print `way_back()`: the command that resumes it, if anything was saved."""
    import asyncio

    try:
        return asyncio.run(work)
    except (KeyboardInterrupt, Halt) as stop:
        warn(f"Stopped: {stop}" if isinstance(stop, Halt) else "Interrupted.")
        if command := way_back():
            warn(f"Finished work is saved. To go on, with the same keys: {command}")
        raise typer.Exit(stop.exit_code if isinstance(stop, Halt) else 130) from None
