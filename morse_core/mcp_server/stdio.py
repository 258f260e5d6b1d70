"""Reads lines from standard input and writes lines to standard output.

Pipes are watched by the event loop itself, which saves a hop through a worker thread.
"""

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
        self._unwritten = memoryview(b"")
        self._all_written = asyncio.Event()
        self._all_written.set()
        self._write_error: OSError | None = None
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue(4)
        self._is_paused = False
        # Anything that prints by mistake must not reach the client.
        self._out = os.dup(1)
        os.dup2(2, 1)
        if _is_pipe(self._out):
            os.set_blocking(self._out, False)

    async def lines(self) -> AsyncIterator[bytes | None]:
        """Yields each line of input, or `None` in place of a line that is over the limit."""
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

    async def write(self, line: bytes) -> None:
        """Writes a line, and returns once the kernel has all of it. Raises `OSError` if it cannot.

        A line is written whole or not at all: if the caller is cancelled part of the way through,
        the event loop writes the rest before the next line.
        """
        async with self._writing:
            await self._all_written.wait()
            self._unwritten = memoryview(line)
            self._write_what_fits()
            await self._all_written.wait()
            if self._write_error:
                raise self._write_error

    def _write_what_fits(self) -> None:
        """Writes as much as the pipe takes, and has the loop call again when there is room."""
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._out, self._unwritten) :]
        except BlockingIOError:
            self._all_written.clear()
            self._loop.add_writer(self._out, self._write_what_fits)
            return
        except OSError as error:
            self._write_error = error
        if not self._all_written.is_set():
            self._loop.remove_writer(self._out)
            self._all_written.set()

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


def _read_input() -> bytes:
    try:
        return os.read(0, _CHUNK)
    except OSError:
        return b""


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
