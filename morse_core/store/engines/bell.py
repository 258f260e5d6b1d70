"""The listening end of a doorbell, which all the sessions of one connection share.

A session's id is the bell's name, a dot and a number. A ring is only a hint: the store decides
what there is to do, and a slow poll covers a ring that was lost.
"""

import asyncio
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

POLL_SECONDS = 2.0
SERVER_GRACE_SECONDS = 20
"""How long a dead server's sessions stay alive, for their clients to take them to the next."""


class Bell(ABC):
    """Wakes the calls of this process that wait on a session."""

    def __init__(self, name: str) -> None:
        self.name, self.started = name, time.time()
        self.loop = asyncio.get_running_loop()
        self.was_restored = False
        """Set when the store was restored from a backup. The bell's owner clears it."""
        self._numbers = itertools.count(1)
        self._waiters: dict[str, set[asyncio.Event]] = {}

    @abstractmethod
    def open(self) -> None:
        """Makes the bell ready to be rung. It may be called again, to repair the bell."""

    @abstractmethod
    def close(self, *, remove: bool = True) -> None:
        """Stops listening. Without `remove`, a server's sessions live on for its grace period."""

    def beat(self) -> None:
        """Keeps the bell in working order. It is called at each poll."""
        self.open()

    @property
    def poll_seconds(self) -> float:
        return POLL_SECONDS

    @property
    def waiting(self) -> set[str]:
        """The session ids that somebody is listening for."""
        return set(self._waiters)

    def new_session_id(self) -> str:
        return f"{self.name}.{next(self._numbers)}"

    @contextmanager
    def listening(self, session_id: str) -> Iterator[asyncio.Event]:
        """Yields an event that is set at each ring for `session_id`."""
        rung, waiters = asyncio.Event(), self._waiters.setdefault(session_id, set())
        waiters.add(rung)
        try:
            yield rung
        finally:
            waiters.discard(rung)
            if not waiters:
                del self._waiters[session_id]

    def wake(self, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            for rung in self._waiters.get(session_id, ()):
                rung.set()


def bell_of(session_id: str) -> str:
    return session_id.partition(".")[0]
