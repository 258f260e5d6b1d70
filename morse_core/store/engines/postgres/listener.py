"""Keeps the one connection on which a process hears its rings (`LISTEN`) and renews its lease."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import psycopg
from psycopg import sql

from morse_core.config.settings import DatabaseUrl
from morse_core.store.engines.bell import SERVER_GRACE_SECONDS, Bell, bell_of
from morse_core.store.engines.chores import Chore, log
from morse_core.store.engines.postgres import failures, leases, pool
from morse_core.store.engines.postgres.pipeline import Pipeline

DEAF = (
    "This server's listener has no connection to PostgreSQL, so mail from other servers is late. "
    "Check max_connections, and the size of any pooler's pool."
)
_RETRY_SECONDS = 0.5
_OVERDUE_SECONDS = 2 * leases.RENEW_SECONDS
_IDS_A_NOTIFY = 150
"""How many session ids one NOTIFY carries. Its payload holds 8,000 bytes."""


class Listener:
    def __init__(
        self, url: DatabaseUrl, process: str, renew_on_pool: Callable[[], Awaitable[object]]
    ) -> None:
        self._url, self._process, self._renew_on_pool = url, process, renew_on_pool
        self.bells: dict[str, Bell] = {}
        self.generation = 1
        """Counts the gaps between renewals, when this process's sessions may have been ended."""
        self.keeps_lease = False
        self._numbers = itertools.count(1)
        self._tasks: list[asyncio.Task[None]] = []
        self._heard_at = self._renewed_at = 0.0
        self._is_listening = False
        self._listening = Chore("listen for other servers' mail")

    def new_bell(self) -> Bell:
        bell = _Bell(f"{self._process}-{next(self._numbers):08x}", self)
        self.bells[bell.name] = bell
        return bell

    @property
    def has_started(self) -> bool:
        return bool(self._tasks)

    @property
    def is_deaf(self) -> bool:
        """Whether the connection has been down or silent for too long to be a passing failure."""
        return self.has_started and time.monotonic() - self._heard_at > _OVERDUE_SECONDS

    def start(self) -> None:
        self._heard_at = self._renewed_at = time.monotonic()
        self._tasks = [*map(asyncio.create_task, (self._keep_listening(), self._keep_the_lease()))]

    async def stop(self) -> None:
        tasks, self._tasks = self._tasks, []
        while running := [task for task in tasks if task.cancel()]:
            # psycopg may take a cancel for that of one query
            await asyncio.wait(running, timeout=_RETRY_SECONDS)

    def ring(self, session_ids: Iterable[str]) -> None:
        """Wakes each of these sessions that runs in this process."""
        for session_id in session_ids:
            if bell := self.bells.get(bell_of(session_id)):
                bell.wake([session_id])

    async def _keep_listening(self) -> None:
        while True:
            with self._listening.attempt():
                try:
                    await self._listen()
                except psycopg.Error as error:
                    why = failures.Disconnected(failures.cause(error))
                    raise failures.outage(self._url, why) from None
            self.generation += self._is_listening  # a failover may have lost the sessions
            self._is_listening = False
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self) -> None:
        connection: psycopg.AsyncConnection[Any] = await psycopg.AsyncConnection.connect(
            **pool.options(self._url)
        )
        try:
            channel = sql.Identifier(_channel(self._process))
            await connection.execute(sql.SQL("LISTEN {}").format(channel))
            for bell in self.bells.values():  # a ring may have been missed
                bell.wake(bell.waiting)
            while True:
                await connection.execute(leases.renewal(self._process))
                self._note_renewal()
                self._heard_at, self._is_listening = time.monotonic(), True
                self._listening.succeed()
                async for notification in connection.notifies(timeout=leases.RENEW_SECONDS):
                    self.ring(notification.payload.split())
        finally:
            await connection.close()

    async def _keep_the_lease(self) -> None:
        """Renews the lease on the pool while the listener cannot, so that no live agent dies.

        That is so when PostgreSQL has no connection left, or a pooler keeps the listener waiting.
        """
        renewing, was_deaf = Chore("renew this server's lease"), False
        while True:
            await asyncio.sleep(leases.RENEW_SECONDS)
            if self.is_deaf:
                if not was_deaf:
                    log.error(DEAF)
                with renewing.attempt():
                    await self._renew_on_pool()
                    self._note_renewal()
            was_deaf = self.is_deaf

    def _note_renewal(self) -> None:
        self.generation += time.monotonic() - self._renewed_at > SERVER_GRACE_SECONDS / 2
        self._renewed_at = time.monotonic()


class _Bell(Bell):
    def __init__(self, name: str, listener: Listener) -> None:
        super().__init__(name)
        self._listener = listener

    def open(self) -> None:
        """Does nothing, since the listener's connection serves all the bells."""

    def close(self, *, remove: bool = True) -> None:
        self._listener.bells.pop(self.name, None)
        self._listener.keeps_lease |= not remove


def notify(statements: Pipeline, session_ids: Iterable[str], own: str) -> None:
    """Queues the statements that ring the sessions of other processes."""
    by_process = defaultdict(list)
    for session_id in dict.fromkeys(session_ids):
        by_process[leases.process_of(session_id)].append(session_id)
    by_process.pop(own, None)
    for process, ids in by_process.items():
        for start in range(0, len(ids), _IDS_A_NOTIFY):
            payload = " ".join(ids[start : start + _IDS_A_NOTIFY])
            statements.send(b"SELECT pg_notify($1, $2)", [_channel(process), payload])


def _channel(process: str) -> str:
    return f"morse_{process}"
