"""Fairness between the processes that wait for the write lock.

SQLite has none: whoever asks first after a commit gets it, and one writer can lose every time.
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
"""Taking turns leaves the lock idle between two of them, so a short wait is left to chance."""
_GIVE_WAY_SECONDS = 0.1
"""Then it has one try anyway, since the process ahead may be frozen."""


class WriterQueue:
    """With no file to use, as on Windows or in a read-only folder, it is always one's turn."""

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
        has_waited = time.monotonic() - began > _JOIN_AFTER_SECONDS
        has_place = has_waited and self._lockf("F_TLOCK", _byte(began), 1)
        try:
            yield
        finally:
            if has_place:
                self._lockf("F_ULOCK", _byte(began), 1)

    def is_turn(self, began: float) -> bool:
        now = time.monotonic()
        oldest = _byte(max(0, now - LOCK_PATIENCE_SECONDS))  # any before that is frozen
        is_first = _byte(began) <= oldest or self._lockf("F_TEST", oldest, _byte(began) - oldest)
        until = self._giving_way_until or now + _GIVE_WAY_SECONDS
        self._giving_way_until = None if is_first or now >= until else until
        return self._giving_way_until is None

    def _lockf(self, command: str, start: int, length: int) -> bool:
        """Returns whether no other process holds any of those bytes."""
        try:
            if self._file is not None:
                os.lseek(self._file, start, os.SEEK_SET)
                os.lockf(self._file, getattr(os, command), length)
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)
        return True


def _byte(moment: float) -> int:
    return int(moment * 1000)
