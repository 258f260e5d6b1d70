"""An event loop that works inside Codex's sandbox, where an agent's shell commands run.

That sandbox forbids sending on any socket. asyncio's threads wake their loop through one, and
ignore the failure, so the first query would wait for ever. This loop is woken through a pipe.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


def run(main: Coroutine[Any, Any, T]) -> T:
    """Runs `main` as `asyncio.run` does, on a loop that is woken through a pipe."""
    with asyncio.Runner(loop_factory=_PipeWokenLoop if os.name == "posix" else None) as runner:
        return runner.run(main)


class _PipeWokenLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        self._reader, self._writer = os.fdopen(reading, "rb", 0), os.fdopen(writing, "wb", 0)
        self.add_reader(reading, os.read, reading, 4096)

    def call_soon_threadsafe(
        self, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.Handle:
        handle = super().call_soon_threadsafe(callback, *args, context=context)
        with suppress(ValueError, OSError):  # the loop has closed meanwhile
            self._writer.write(b".")
        return handle

    def close(self) -> None:
        super().close()
        self._writer.close()
        self._reader.close()
