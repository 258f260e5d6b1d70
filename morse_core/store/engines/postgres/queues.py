"""Queues a process's writes to one room, so that they keep their order and can share a commit.

The first write in the queue has the turn. Once it holds the room's lock, its thread also runs the
writes behind it, in the same transaction. So a busy room waits for the disk once for many writes.
"""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from morse_core.store.transaction import Transaction

_GROUP_WRITES = 32
"""Each takes a savepoint, and over 64 of those in a transaction slow all of PostgreSQL's reads."""
_GROUP_SECONDS = 0.02
"""How long a write that is done may wait for others to join its commit."""

T = TypeVar("T")


class Outcome(NamedTuple):
    """What a write's work did, in the commit that has this number."""

    commit: int
    tx: Transaction
    result: Any


class Write(Generic[T]):
    """The state of one write, which lasts through its retries."""

    def __init__(self, work: Callable[[Transaction], T], patience: float, *, extends: bool) -> None:
        """With `extends`, the patience counts from the queue's last move: a long one is no lock."""
        self.work, self.deadline = work, time.monotonic() + patience
        self.extension = patience if extends else -math.inf
        self.loop, self.is_called = asyncio.get_running_loop(), asyncio.Event()
        self.is_cancelled = self.is_committed = False
        self.outcome: Outcome | None = None
        """It is set when the commit is sent. Until `is_committed`, that may have failed."""
        self._claim = threading.Lock()

    def claim(self) -> bool:
        """Returns `True` only once: to the thread that will run the write, or to its timeout."""
        return self._claim.acquire(blocking=False)

    def cancel(self) -> None:
        self.is_cancelled, self.deadline, self.extension = True, 0, -math.inf


class WriteQueue:
    def __init__(self, lock: int) -> None:
        self.lock = lock
        """The number of the room's advisory lock."""
        self.moved_at = -math.inf
        self._writes: list[Write[Any]] = []

    async def enter(self, write: Write[Any]) -> bool:
        """Waits until the write has the turn or is committed. Returns `False` at its deadline."""
        self._writes.append(write)
        while self._writes[:1] != [write] and not write.is_called.is_set():
            write.deadline = max(write.deadline, self.moved_at + write.extension)
            left = write.deadline - time.monotonic()
            if left <= 0 and write.claim():
                return False
            with suppress(TimeoutError):
                async with asyncio.timeout(left if left > 0 else None):
                    await write.is_called.wait()
        return True

    def leave(self, write: Write[Any]) -> None:
        """Removes the write. If it had the turn, this calls its group and then the next write."""
        had_turn = self._writes[:1] == [write]
        with suppress(ValueError):  # it left with its group
            self._writes.remove(write)
        while had_turn and self._writes:
            self._writes[0].is_called.set()
            if not self._writes[0].is_committed:
                return
            del self._writes[0]

    def joiners(self) -> Iterator[Write[Any]]:
        """Claims and yields the writes that may join the first one's commit, on its thread."""
        until = time.monotonic() + _GROUP_SECONDS
        for write in self._writes[1:_GROUP_WRITES]:
            if time.monotonic() > until or write.is_cancelled or not write.claim():
                return
            yield write
