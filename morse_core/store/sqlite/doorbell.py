"""Waking another process, and telling whether it is still there.

Each listening process holds a FIFO open beside the store. A byte written to it is only a hint:
the store decides what there is to do, and a slow poll covers a ring that was lost. A FIFO with
no reader refuses to open, which shows that its owner has died, even across a sandbox's process
namespace. Where there is no FIFO, the poll is quicker and the process table is asked instead.
"""

import asyncio
import errno
import math
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

POLL_SECONDS = 2.0
_POLL_SECONDS_WITHOUT_FIFO = 0.25
_NONBLOCK = getattr(os, "O_NONBLOCK", 0)

T = TypeVar("T")


class NotYet(NamedTuple):
    """What a look returns to go on waiting."""

    look_again_in: float = math.inf


class Doorbell:
    """One listener. Its token names both its FIFO and its session in the store."""

    def __init__(self, folder: Path) -> None:
        self.token = os.urandom(8).hex()
        self.started = time.time()
        self._path = folder / self.token
        self._descriptors: list[int] = []
        self._waiters: set[asyncio.Event] = set()
        self.loop = asyncio.get_running_loop()

    def mend(self) -> None:
        """Hangs the bell, or hangs it again if somebody removed it."""
        if (self._descriptors and os.path.exists(self._path)) or not hasattr(os, "mkfifo"):
            return
        self.close()
        # Under its real name the FIFO must have a reader, or a probe would take us for dead.
        unhung = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            os.mkfifo(unhung, 0o600)
            self._descriptors.append(os.open(unhung, os.O_RDONLY | _NONBLOCK))
            # With no writer of our own, the FIFO would read as ended after each ring.
            self._descriptors.append(os.open(unhung, os.O_WRONLY | _NONBLOCK))
            os.rename(unhung, self._path)
        except OSError:
            self.close()
        else:
            self.loop.add_reader(self._descriptors[0], self._answer)

    def close(self) -> None:
        if self._descriptors:
            self.loop.remove_reader(self._descriptors[0])
        while self._descriptors:
            os.close(self._descriptors.pop())
        remove(self._path.parent, self.token)

    async def until(
        self, look: Callable[[bool], Awaitable[T | NotYet]], timeout: float = math.inf
    ) -> T:
        """Looks now and after each ring or poll, until there is a result.

        `look` is told whether the time is up.
        """
        deadline = self.loop.time() + timeout
        with self._listening() as rung:
            while True:
                rung.clear()
                found = await look(self.loop.time() >= deadline)
                if not isinstance(found, NotYet):
                    return found
                poll = POLL_SECONDS if self._descriptors else _POLL_SECONDS_WITHOUT_FIFO
                pause = min(poll, found.look_again_in, deadline - self.loop.time())
                timer = self.loop.call_later(pause, rung.set)
                try:
                    await rung.wait()
                finally:
                    timer.cancel()

    @contextmanager
    def _listening(self) -> Iterator[asyncio.Event]:
        rung = asyncio.Event()
        self._waiters.add(rung)
        try:
            yield rung
        finally:
            self._waiters.discard(rung)

    def _answer(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._descriptors[0], 65536)
        for rung in self._waiters:
            rung.set()


def folder_for(store: Path) -> Path:
    return store.with_name(f"{store.name}-bells")


def ring(folder: Path, token: str) -> None:
    with suppress(OSError):
        descriptor = _open(folder, token)
        try:
            os.write(descriptor, b".")
        finally:
            os.close(descriptor)


def is_alive(folder: Path, token: str, pid: int, started: float) -> bool:
    try:
        os.close(_open(folder, token))
    except OSError as error:
        return error.errno != errno.ENXIO and is_running(pid, started)
    return True


def remove(folder: Path, token: str) -> None:
    for name in (token, f"{token}.new"):
        with suppress(OSError):
            os.unlink(folder / name)


def _open(folder: Path, token: str) -> int:
    return os.open(f"{folder}/{token}", os.O_WRONLY | _NONBLOCK)


def is_running(pid: int, started: float) -> bool:
    import psutil  # slow to import, and needed only when the FIFO cannot say

    try:
        process = psutil.Process(pid)
        # A process born after the session began has only inherited the number.
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started + 2
    except psutil.NoSuchProcess:
        return False
    except (psutil.AccessDenied, OSError):
        return True  # not knowing must never hand a live agent's name and mail to another
