"""Runs git in a thread, for a caller whose lock must last until git has ended."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def to_the_end(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Calls a function in a thread. A cancel takes effect only once the function has returned.

    `asyncio.to_thread` would let the caller release its lock while the thread still works.
    """
    job = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    try:
        return await asyncio.shield(job)
    finally:
        while not job.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([job])
