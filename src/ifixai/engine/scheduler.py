"""Runs jobs side by side, finishing those it has started before it starts more."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from itertools import chain, islice
from typing import Any

Job = Callable[[], Awaitable[object]]


async def run_jobs(jobs: Iterable[Job], width: int) -> None:
    """Run at most `width` jobs at a time, in order. The first exception cancels the rest and is raised."""
    queue = iter(jobs)

    async def work(first: Job) -> None:
        for job in chain([first], queue):
            await job()
            await asyncio.sleep(0)  # A job that never waits would otherwise hold off Ctrl-C.

    await together(*map(work, islice(queue, min(width, sys.maxsize))))


async def together(*work: Awaitable[Any]) -> list[Any]:
    """Each one's result. The first exception cancels the rest and is raised."""
    tasks = [asyncio.ensure_future(one) for one in work]
    all_of_them = asyncio.gather(*tasks)
    try:
        # The shield keeps Ctrl-C from cancelling each task twice, which would cut its clean-up short.
        return await asyncio.shield(all_of_them)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(all_of_them, *tasks, return_exceptions=True)
