"""Implements `Engine` on PostgreSQL.

A room's writes are made one at a time, under its advisory lock, so its ids appear in order and a
reader that follows the log misses none. Rooms run side by side, and reads wait for no lock. Within
a process, a room's writes queue on the event loop, so a locked room holds at most one connection.
"""

import asyncio
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import psycopg
from psycopg.pq import TransactionStatus

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import LockedError, StoreError
from morse_core.store.engines.bell import Bell
from morse_core.store.engines.interface import LOCK_PATIENCE_SECONDS, Upkeep
from morse_core.store.engines.postgres import failures, leases, listener
from morse_core.store.engines.postgres.failures import Disconnected
from morse_core.store.engines.postgres.pool import Connection, Pool
from morse_core.store.engines.postgres.queues import Outcome, Write, WriteQueue
from morse_core.store.engines.postgres.transaction import (
    Owner,
    PostgresTransaction,
    WouldWrite,
    begin,
    lock_key,
)
from morse_core.store.engines.postgres.upkeep import PostgresUpkeep
from morse_core.store.members import sessions
from morse_core.store.transaction import Transaction
from morse_core.system.clock import Clock

_WAITING_CONNECTIONS = 2
"""How many connections may wait on locked rooms, so that the rest stay free for other rooms."""
_CLOSING_SECONDS = 0.5
_NOTE_WRITE = b"""INSERT INTO writes VALUES ($1, $2, $3, now()) ON CONFLICT (lock, process)
                  DO UPDATE SET number = excluded.number, at = excluded.at"""

T = TypeVar("T")
_Group = dict[Write[Any], Outcome]
"""The writes that share a commit, in order."""


class PostgresDatabase:
    edition = 1

    def __init__(self, url: DatabaseUrl, clock: Clock) -> None:
        self.url, self.path, self._clock = url, Path(repr(url)), clock
        self._give_up_at = math.inf
        self._numbers = itertools.count(1)
        self._left: set[str] = set()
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
        read = partial(self._call, partial(self._read, work), write.deadline)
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
        self._owner = Owner(self.url, self._clock, self._process, self._left)
        self._pool = Pool(self.url)
        self._listener = listener.Listener(self.url, self._process, self._renew_lease)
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
                _roll_back(connection)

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
            outcome = await self._pool.call(partial(self._write, write, queue), deadline)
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

    def _read(self, work: Callable[[Transaction], T], connection: Connection) -> T:
        with self._transaction(connection, None) as tx:
            return work(tx)

    def _write(self, write: Write[T], queue: WriteQueue, connection: Connection) -> Outcome:
        """Runs the work under the room's lock, unless an unconfirmed commit of it took effect."""
        if write.is_cancelled:
            raise failures.locked(self.url)
        with self._transaction(connection, queue.lock) as tx:
            # With the lock held, the connection that was lost has ended, one way or the other.
            latest = "SELECT number FROM writes WHERE lock = :lock AND process = :process"
            lost, mine = write.outcome, {"lock": queue.lock, "process": self._process}
            if lost and lost.commit == tx.value(latest, **mine):
                self._commit(connection, queue.lock, {write: lost})  # so that a standby has it
                return lost
            write.outcome = None
            outcome = Outcome(next(self._numbers), tx, write.work(tx))
            tx.finish()
            if tx.changes or tx.rings:
                joined = self._run_joiners(connection, queue, outcome.commit)
                self._commit(connection, queue.lock, {write: outcome} | joined)
            return outcome

    def _run_joiners(self, connection: Connection, queue: WriteQueue, commit: int) -> _Group:
        """Runs the writes that wait behind the first in its transaction, until one of them fails.

        That write is undone. It runs again in its own turn, where its caller gets the error.
        """
        statements, group = connection.statements, _Group()
        for write in queue.joiners():
            statements.send(b"SAVEPOINT joiner")
            tx = PostgresTransaction(statements, self._owner, may_write=True)
            try:
                outcome = Outcome(commit, tx, write.work(tx))
                tx.finish()
            except Exception:
                if connection.closed:
                    raise
                with suppress(psycopg.Error):
                    statements.wait()
                statements.send(b"ROLLBACK TO joiner")
                statements.wait()
                break
            group[write] = outcome
        return group

    def _commit(self, connection: Connection, lock: int, group: _Group) -> None:
        """Commits a group of writes, and rings the sessions that they wake."""
        statements, (first, *_) = connection.statements, group
        done = [outcome.tx for outcome in group.values()]
        rings = [session_id for tx in done for session_id in tx.rings]
        has_changes = any(tx.changes for tx in done)
        followers = statements.send(sessions.FOLLOWERS.encode()) if has_changes else None
        statements.send(_NOTE_WRITE, [lock, self._process, group[first].commit])
        statements.send(b"COMMIT")
        # After the commit: within it, NOTIFY would make every room's commits wait for each other.
        listener.notify(statements, rings, self._process)
        for write, outcome in group.items():
            write.outcome = outcome
        statements.wait()
        following = [row[0] for row in followers.rows] if followers else []
        listener.notify(statements, following, self._process)
        statements.wait()
        for write, outcome in group.items():
            write.is_committed = True
            self._left.difference_update(outcome.tx.ended)
        if rings or following:
            first.loop.call_soon_threadsafe(self._listener.ring, rings + following)

    @contextmanager
    def _transaction(
        self, connection: Connection, lock: int | None
    ) -> Iterator[PostgresTransaction]:
        """Yields a transaction: a read or, with `lock`, a write, which `_commit` may end."""
        statements = connection.statements
        try:
            begin(statements, lock)
            tx = PostgresTransaction(statements, self._owner, may_write=lock is not None)
            yield tx
            tx.finish()
            if connection.info.transaction_status != TransactionStatus.IDLE:
                statements.send(b"COMMIT")  # it changed nothing
                statements.wait()
        finally:
            _roll_back(connection)


def _roll_back(connection: Connection) -> None:
    """Ends a transaction that an error left open. If that fails, it ends the connection."""
    with suppress(psycopg.Error):  # the error that ended the work is the one to report
        connection.statements.wait()
    try:
        if connection.info.transaction_status != TransactionStatus.IDLE:
            connection.statements.send(b"ROLLBACK")
            connection.statements.wait()
    except psycopg.Error:
        connection.close()
