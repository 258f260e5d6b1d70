"""Ending a command that runs for ever, once nobody can see it."""

import asyncio
import os
import signal

_STDOUT = 1
_CHECK_SECONDS = 1


def end_with_the_terminal() -> None:
    """A closing terminal sends SIGHUP to its first process, and `make` does not pass that on."""
    loop = asyncio.get_running_loop()

    def check() -> None:
        if os.isatty(_STDOUT):
            loop.call_later(_CHECK_SECONDS, check)
        else:
            signal.raise_signal(signal.SIGTERM)

    if os.isatty(_STDOUT):
        check()
