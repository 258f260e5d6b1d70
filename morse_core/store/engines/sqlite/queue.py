"""Makes the processes that wait for the write lock take fair turns.

In SQLite, whoever asks first after a commit gets the lock, and one writer can lose every time.
So a process that has waited a while locks one byte of an empty file, at the millisecond when its
call began. Every writer gives way to an earlier byte. The system frees it if its process dies.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morse_core.store.engines.interface import LOCK_PATIENCE_SECONDS

_JOIN_AFTER_SECONDS = 0.25
"""How long a writer waits before it queues. Queueing leaves the lock idle between turns."""
_GIVE_WAY_SECONDS = 0.1
"""How long a writer gives way before it tries anyway, since the process ahead may be frozen."""


class WriterQueue:
    """The queue of waiting writers, as one connection sees it.

    With no file to lock, as on Windows or in a read-only folder, every writer may go at once.
    """

    def __init__(self, store: Path) -> None:
        self._file: int | None = None
        self._giving_way_until: float | None = None
        if hasattr(os, "lockf"):
            with suppress(OSError):
                self._file = os.open(f"{store}-queue", os.O_RDWR | os.O_CREAT, 0o600)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    @contextmanager
    def place(self, began: float) -> Iterator[None]:
        """Holds a place in the queue for the call that `began` then, if it has waited a while."""
        has_waited = time.monotonic() - began > _JOIN_AFTER_SECONDS
        has_place = has_waited and self._lockf("F_TLOCK", _byte(began), 1)
        try:
            yield
        finally:
            if has_place:
                self._lockf("F_ULOCK", _byte(began), 1)

    def is_turn(self, began: float) -> bool:
        """Returns whether the call may try for the lock: it is first, or has given way enough."""
        now = time.monotonic()
        oldest = _byte(max(0, now - LOCK_PATIENCE_SECONDS))  # an older place is a frozen process's
        is_first = _byte(began) <= oldest or self._lockf("F_TEST", oldest, _byte(began) - oldest)
        until = self._giving_way_until or now + _GIVE_WAY_SECONDS
        self._giving_way_until = None if is_first or now >= until else until
        return self._giving_way_until is None

    def _lockf(self, command: str, start: int, length: int) -> bool:
        """Runs a `lockf` command. Returns whether no other process holds any of the bytes."""
        try:
            if self._file is not None:
                os.lseek(self._file, start, os.SEEK_SET)
                os.lockf(self._file, getattr(os, command), length)
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)
        return True


def _byte(moment: float) -> int:
    return int(moment * 1000)
