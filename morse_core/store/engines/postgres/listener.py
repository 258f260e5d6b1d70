"""Keeps the one connection on which a process hears its rings (`LISTEN`) and renews its lease."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import sql

from morse_core.config.settings import DatabaseUrl
from morse_core.store.engines.bell import SERVER_GRACE_SECONDS, Bell, bell_of
from morse_core.store.engines.postgres import leases, pool

_RETRY_SECONDS = 0.5
_IDS_A_NOTIFY = 150
"""How many session ids one NOTIFY carries. Its payload holds 8,000 bytes."""


class Listener:
    def __init__(self, url: DatabaseUrl, process: str) -> None:
        self._url, self._process = url, process
        self.bells: dict[str, Bell] = {}
        self.generation = 1
        """Counts the gaps between renewals, when this process's sessions may have been ended."""
        self.keeps_lease = False
        self._numbers = itertools.count(1)
        self._task: asyncio.Task[None] | None = None

    def new_bell(self) -> Bell:
        bell = _Bell(f"{self._process}-{next(self._numbers):08x}", self)
        self.bells[bell.name] = bell
        return bell

    @property
    def has_started(self) -> bool:
        return self._task is not None

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._keep_listening())

    async def stop(self) -> None:
        task, self._task = self._task, None
        while task and not task.done():  # psycopg may take a cancel for that of one query
            task.cancel()
            await asyncio.wait([task], timeout=_RETRY_SECONDS)

    def ring(self, session_ids: Iterable[str]) -> None:
        """Wakes each of these sessions that runs in this process."""
        for session_id in session_ids:
            if bell := self.bells.get(bell_of(session_id)):
                bell.wake([session_id])

    async def _keep_listening(self) -> None:
        while True:
            with suppress(psycopg.Error):
                connection: psycopg.AsyncConnection[Any] = await psycopg.AsyncConnection.connect(
                    **pool.options(self._url), cursor_factory=psycopg.AsyncRawCursor
                )
                try:
                    await self._listen(connection)
                finally:
                    await connection.close()
            self.generation += 1
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self, connection: psycopg.AsyncConnection[Any]) -> None:
        # A lease that a crash loses is renewed at once, so no disk or standby is waited for.
        await connection.execute("SET synchronous_commit = off")
        await connection.execute("SET default_transaction_isolation = 'read committed'")
        await connection.execute(sql.SQL("LISTEN {}").format(_channel(self._process)))
        for bell in self.bells.values():  # a ring may have been missed
            bell.wake(bell.waiting)
        while True:
            began = time.monotonic()
            await connection.execute(leases.RENEW, [self._process])
            async for notification in connection.notifies(timeout=leases.RENEW_SECONDS):
                self.ring(notification.payload.split())
            self.generation += time.monotonic() - began > SERVER_GRACE_SECONDS / 2


class _Bell(Bell):
    def __init__(self, name: str, listener: Listener) -> None:
        super().__init__(name)
        self._listener = listener

    def open(self) -> None:
        """Does nothing, since the listener's connection serves all the bells."""

    def close(self, *, remove: bool = True) -> None:
        self._listener.bells.pop(self.name, None)
        self._listener.keeps_lease |= not remove


def notifications(session_ids: Iterable[str], own: str) -> list[sql.Composed]:
    """Returns the statements that ring the sessions of other processes."""
    by_process = defaultdict(list)
    for session_id in dict.fromkeys(session_ids):
        by_process[leases.process_of(session_id)].append(session_id)
    return [
        sql.SQL("NOTIFY {}, {}").format(_channel(process), " ".join(ids[n : n + _IDS_A_NOTIFY]))
        for process, ids in by_process.items()
        if process != own
        for n in range(0, len(ids), _IDS_A_NOTIFY)
    ]


def _channel(process: str) -> sql.Identifier:
    return sql.Identifier(f"morse_{process}")
