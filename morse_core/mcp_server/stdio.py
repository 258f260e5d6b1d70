"""Lines in and out on the event loop itself, with no worker thread to hop through."""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import suppress

from morse_core.limits import REQUEST_BYTES

_CHUNK = 64 * 1024


class Stdio:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writing = asyncio.Lock()
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(4)
        self._is_paused = False
        # Anything that prints by mistake must not reach the client.
        self._out = os.dup(1)
        os.dup2(2, 1)
        if _is_pipe(self._out):
            os.set_blocking(self._out, False)

    async def lines(self) -> AsyncIterator[bytes | None]:
        """`None` stands for a line past the limit, which is not kept."""
        line, overlong = bytearray(), False
        self._start_reading()
        while chunk := await self._chunks.get():
            if self._is_paused:
                self._is_paused = False
                self._start_reading()
            *endings, rest = chunk.split(b"\n")
            for ending in endings:
                line += ending
                yield None if overlong else bytes(line)
                line, overlong = bytearray(), False
            line += rest
            if len(line) > REQUEST_BYTES:
                line, overlong = bytearray(), True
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

    def _start_reading(self) -> None:
        if _is_pipe(0):
            self._loop.add_reader(0, self._read_ready)
        else:  # a file or a terminal, or Windows: the loop cannot watch those
            threading.Thread(target=self._read_in_thread, daemon=True).start()

    def _read_ready(self) -> None:
        chunk = _read_input()
        self._chunks.put_nowait(chunk)
        # A client that floods must wait in the pipe, and not in our memory.
        if not chunk or self._chunks.full():
            self._loop.remove_reader(0)
            self._is_paused = bool(chunk)

    def _read_in_thread(self) -> None:
        with suppress(RuntimeError, CancelledError):  # the loop has ended
            while True:
                chunk = _read_input()
                asyncio.run_coroutine_threadsafe(self._chunks.put(chunk), self._loop).result()
                if not chunk:
                    return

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
