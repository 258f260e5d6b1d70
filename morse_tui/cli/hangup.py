"""Ends a command that runs for ever, such as `log -f`, once its terminal has closed."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from morse_core.errors import MorseError

_STDOUT = 1
_CHECK_SECONDS = 1


@asynccontextmanager
async def ending_with_the_terminal() -> AsyncIterator[None]:
    """Sends this process SIGTERM if its terminal closes during the block.

    SIGHUP is not enough: only the terminal's first process gets it, and `make` does not pass it on.
    """
    if not os.isatty(_STDOUT):
        yield
        return
    watching = asyncio.create_task(_terminate_once_closed())
    try:
        yield
    except MorseError:
        if os.isatty(_STDOUT):
            raise
        await watching  # a write met the closed terminal first, and must end the same way
    finally:
        watching.cancel()


async def _terminate_once_closed() -> None:
    while os.isatty(_STDOUT):
        await asyncio.sleep(_CHECK_SECONDS)
    signal.raise_signal(signal.SIGTERM)
    await asyncio.Future()  # until the signal's handler cancels the command
