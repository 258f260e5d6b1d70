"""Implements `Engine` on PostgreSQL.

A room's writes are made one at a time, under its advisory lock, so its ids appear in order and a
reader that follows the log misses none. Rooms run side by side, and reads wait for no lock. Within
a process, a room's writes queue on the event loop, so a locked room holds at most one connection.
"""

import asyncio
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import psycopg

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import LockedError, StoreError
from morse_core.store.engines.bell import Bell
from morse_core.store.engines.interface import LOCK_PATIENCE_SECONDS, Upkeep
from morse_core.store.engines.postgres import failures, leases, listener
from morse_core.store.engines.postgres.failures import Disconnected
from morse_core.store.engines.postgres.pool import Connection, Pool
from morse_core.store.engines.postgres.queues import Outcome, Write, WriteQueue
from morse_core.store.engines.postgres.runner import Runner, roll_back
from morse_core.store.engines.postgres.transaction import Owner, WouldWrite, lock_key
from morse_core.store.engines.postgres.upkeep import PostgresUpkeep
from morse_core.store.transaction import Transaction
from morse_core.system.clock import Clock

_WAITING_CONNECTIONS = 2
"""How many connections may wait on locked rooms, so that the rest stay free for other rooms."""
_CLOSING_SECONDS = 0.5

T = TypeVar("T")


class PostgresDatabase:
    edition = 1

    def __init__(self, url: DatabaseUrl, clock: Clock) -> None:
        self.url, self.path, self._clock = url, Path(repr(url)), clock
        self._give_up_at = math.inf
        self._left: set[str] = set()
        self._id: str | None = None
        self._start_afresh()

    @property
    def upkeep(self) -> Upkeep:
        return PostgresUpkeep(self.url, self.run)

    @property
    def is_connected(self) -> bool:
        return self._pool.has_connected

    @property
    def generation(self) -> int:
        return self._listener.generation

    @property
    def fault(self) -> str | None:
        return listener.DEAF if self._listener.is_deaf else None

    async def shared_id(self) -> str | None:
        if self._id is None:
            self._id = await self.run(lambda tx: tx.value("SELECT id FROM morse_store"))
        return self._id

    def exists(self) -> bool:
        return True

    def another(self) -> "PostgresDatabase":
        return PostgresDatabase(self.url, self._clock)

    def new_bell(self, *, of_server: bool) -> Bell:
        return self._listener.new_bell()

    def mark_left(self, session_id: str) -> None:
        self._left.add(session_id)

    def marker(self, room: str, name: str) -> Path:
        return Path(os.devnull)

    async def connect(self) -> None:
        async with self._connecting:
            if not self._listener.has_started:
                await self._renew_lease()
                await self._run_script(leases.FORGET_THE_DEAD)
                self._listener.start()

    async def run(
        self,
        work: Callable[[Transaction], T],
        *,
        room: str = "",
        patience: float | None = None,
        is_change: bool = False,
        likely_writes: bool = False,
    ) -> T:
        seconds = LOCK_PATIENCE_SECONDS if patience is None else patience
        write = Write(work, seconds, extends=patience is None)
        read = partial(self._call, partial(self._runner.read, work), write.deadline)
        if is_change:
            return await self._write_unless_cancelled(write, lock_key(room))
        if not likely_writes:
            with suppress(WouldWrite):
                return await read()
        try:
            return await self._write_unless_cancelled(write, lock_key(room))
        except LockedError:
            if likely_writes:  # a wrong guess must not fail work that only reads
                with suppress(WouldWrite):
                    return await read()
            raise

    def hurry(self, seconds: float) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    async def close(self) -> None:
        async with self._connecting:  # else a `connect` under way would open it all again
            ends_lease = self._listener.has_started and not self._listener.keeps_lease
            await self._listener.stop()
        with suppress(StoreError):
            if ends_lease:
                deadline = time.monotonic() + _CLOSING_SECONDS
                await self._call(lambda c: c.execute(leases.END, [self._process]), deadline)
        pool = self._pool
        self._start_afresh()
        await pool.close()

    def _start_afresh(self) -> None:
        self._process = os.urandom(8).hex()
        self._pool = Pool(self.url)
        self._listener = listener.Listener(self.url, self._process, self._renew_lease)
        owner = Owner(self.url, self._clock, self._process, self._left)
        self._runner = Runner(owner, self._listener)
        self._queues: WeakValueDictionary[int, WriteQueue] = WeakValueDictionary()
        self._connecting, self._waiting = asyncio.Lock(), asyncio.Semaphore(_WAITING_CONNECTIONS)

    async def _call(self, function: Callable[[Connection], T], deadline: float) -> T:
        try:
            return await self._pool.call(function, lambda: min(deadline, self._give_up_at))
        except Disconnected as why:
            raise failures.outage(self.url, why) from None

    async def _renew_lease(self) -> None:
        await self._run_script(leases.renewal(self._process))

    async def _run_script(self, script: psycopg.sql.Composed | str) -> None:
        def run(connection: Connection) -> None:
            try:
                connection.execute(script)
            finally:
                roll_back(connection)

        await self._call(run, time.monotonic() + LOCK_PATIENCE_SECONDS)

    async def _write_unless_cancelled(self, write: Write[T], lock: int) -> T:
        # In a task of its own, which keeps the room's turn until a cancelled write has ended.
        queue = self._queues.setdefault(lock, WriteQueue(lock))
        writing = asyncio.create_task(self._write_in_turn(write, queue))
        writing.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait([writing])
        finally:
            write.cancel()
        result: T = writing.result().result
        return result

    async def _write_in_turn(self, write: Write[T], queue: WriteQueue) -> Outcome:
        def deadline() -> float:
            return min(write.deadline, self._give_up_at)

        async def attempt() -> Outcome:
            outcome = await self._pool.call(partial(self._runner.write, write, queue), deadline)
            queue.moved_at = time.monotonic()
            return outcome

        try:
            if await queue.enter(write):
                if write.outcome and write.is_committed:
                    return write.outcome
                with suppress(LockedError):
                    return await attempt()
                while time.monotonic() < deadline():
                    with suppress(LockedError):
                        async with self._waiting:
                            return await attempt()
        except Disconnected as why:
            raise failures.outage(self.url, why, is_unknown=bool(write.outcome)) from None
        finally:
            queue.leave(write)
        if why_away := self._pool.outage or (write.outcome and Disconnected("it went away")):
            raise failures.outage(self.url, why_away, is_unknown=bool(write.outcome))
        raise failures.locked(self.url)
