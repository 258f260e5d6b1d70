"""Lines in and out on the event loop itself, with no worker thread to hop through."""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

LINE_BYTES = 8 * 1024 * 1024
"""Room for the largest body with every character escaped."""
_CHUNK = 256 * 1024
_ENDS_KEPT = 200


class Overlong(NamedTuple):
    """A line past the limit. Only its two ends were kept."""

    ends: bytes


class Stdio:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writing = asyncio.Lock()
        # Anything that prints by mistake must miss the wire.
        self._out = os.dup(1)
        os.dup2(2, 1)
        if _is_pipe(self._out):
            os.set_blocking(self._out, False)

    async def lines(self) -> AsyncIterator[bytes | Overlong]:
        line, overlong = bytearray(), False
        while chunk := await self._read():
            *endings, rest = chunk.split(b"\n")
            for ending in endings:
                line += ending
                yield Overlong(_ends(line)) if overlong else bytes(line)
                line, overlong = bytearray(), False
            line += rest
            if len(line) > LINE_BYTES:
                line, overlong = bytearray(_ends(line)), True
        if line and not overlong:
            yield bytes(line)

    async def write(self, data: bytes) -> None:
        """Returns once the kernel has all of it."""
        async with self._writing:
            left = memoryview(data)
            while left:
                try:
                    left = left[os.write(self._out, left) :]
                except BlockingIOError:
                    await self._writable()

    async def _read(self) -> bytes:
        chunk: asyncio.Future[bytes] = self._loop.create_future()

        def deliver(data: bytes) -> None:
            if not chunk.done():
                chunk.set_result(data)

        if not _is_pipe(0):  # a file or a terminal, or Windows: the loop cannot watch those

            def read_aside() -> None:
                data = _read_input()
                with suppress(RuntimeError):  # the loop has ended
                    self._loop.call_soon_threadsafe(deliver, data)

            threading.Thread(target=read_aside, daemon=True).start()
            return await chunk

        def read_now() -> None:
            self._loop.remove_reader(0)
            deliver(_read_input())

        self._loop.add_reader(0, read_now)
        try:
            return await chunk
        finally:
            self._loop.remove_reader(0)

    async def _writable(self) -> None:
        ready = asyncio.Event()
        self._loop.add_writer(self._out, ready.set)
        try:
            await ready.wait()
        finally:
            self._loop.remove_writer(self._out)


def _read_input() -> bytes:
    try:
        return os.read(0, _CHUNK)
    except OSError:
        return b""


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def _ends(line: bytearray) -> bytes:
    return bytes(line[:_ENDS_KEPT] + line[-_ENDS_KEPT:])
