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
from typing import Generic, TypeVar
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
from morse_core.store.engines.postgres.transaction import (
    Owner,
    PostgresTransaction,
    WouldWrite,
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


class _Queue(asyncio.Lock):
    """Queues this process's writes to one room."""

    moved_at = -math.inf


class _Call(Generic[T]):
    def __init__(self, work: Callable[[Transaction], T], room: str, patience: float | None) -> None:
        self.work, self.lock, self._is_patient = work, lock_key(room), patience is None
        self.deadline = time.monotonic() + (LOCK_PATIENCE_SECONDS if patience is None else patience)
        self.loop = asyncio.get_running_loop()
        self.is_cancelled = False
        self.unconfirmed: tuple[int, Transaction, T] | None = None
        """The number, transaction and result of a commit whose answer has not come."""

    async def take_turn(self, queue: _Queue) -> bool:
        """Waits for the room's queue. Returns whether the turn came before the deadline.

        A long queue does not mean a locked room, so the default patience counts from its last move.
        """
        turn = asyncio.create_task(queue.acquire())  # once, or it would lose its place
        try:
            while True:
                await asyncio.wait([turn], timeout=max(0, self.deadline - time.monotonic()))
                if self._is_patient and not self.is_cancelled:
                    self.deadline = max(self.deadline, queue.moved_at + LOCK_PATIENCE_SECONDS)
                if turn.done() or time.monotonic() >= self.deadline:
                    return turn.done()
        finally:
            turn.cancel()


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
        call = _Call(work, room, patience)
        read = partial(self._call, partial(self._read, work), call.deadline)
        if is_change:
            return await self._write_unless_cancelled(call)
        if not likely_writes:
            with suppress(WouldWrite):
                return await read()
        try:
            return await self._write_unless_cancelled(call)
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
        self._pool = Pool(self.url)
        self._listener = listener.Listener(self.url, self._process, self._renew_lease)
        self._queues: WeakValueDictionary[int, _Queue] = WeakValueDictionary()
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

    async def _write_unless_cancelled(self, call: _Call[T]) -> T:
        # In a task of its own, which keeps the room's turn until a cancelled write has ended.
        writing = asyncio.create_task(self._write_in_turn(call))
        writing.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait([writing])
        finally:
            call.is_cancelled, call.deadline = True, 0
        return writing.result()

    async def _write_in_turn(self, call: _Call[T]) -> T:
        queue = self._queues.setdefault(call.lock, _Queue())

        def deadline() -> float:
            return min(call.deadline, self._give_up_at)

        async def write() -> T:
            result = await self._pool.call(partial(self._write, call), deadline)
            queue.moved_at = time.monotonic()
            return result

        if await call.take_turn(queue):
            try:
                with suppress(LockedError):
                    return await write()
                while time.monotonic() < deadline():
                    with suppress(LockedError):
                        async with self._waiting:
                            return await write()
            except Disconnected as why:
                raise failures.outage(self.url, why, is_unknown=bool(call.unconfirmed)) from None
            finally:
                queue.release()
        if why_away := self._pool.outage or (call.unconfirmed and Disconnected("it went away")):
            raise failures.outage(self.url, why_away, is_unknown=bool(call.unconfirmed))
        raise failures.locked(self.url)

    def _read(self, work: Callable[[Transaction], T], connection: Connection) -> T:
        with self._transaction(connection, None) as tx:
            return work(tx)

    def _write(self, call: _Call[T], connection: Connection) -> T:
        """Runs the work under the room's lock, unless an unconfirmed commit of it took effect."""
        if call.is_cancelled:
            raise failures.locked(self.url)
        with self._transaction(connection, call.lock) as tx:
            # With the lock held, the connection that was lost has ended, one way or the other.
            latest = "SELECT number FROM writes WHERE lock = :lock AND process = :process"
            lost, mine = call.unconfirmed, {"lock": call.lock, "process": self._process}
            if lost and lost[0] == tx.value(latest, **mine):
                self._commit(call, connection, *lost)  # again, to wait for a standby to have it
                return lost[2]
            call.unconfirmed = None
            result = call.work(tx)
            tx.finish()
            if tx.changes or tx.rings:
                self._commit(call, connection, next(self._numbers), tx, result)
            return result

    def _commit(
        self, call: _Call[T], connection: Connection, number: int, tx: Transaction, result: T
    ) -> None:
        statements = connection.statements
        followers = statements.send(sessions.FOLLOWERS.encode()) if tx.changes else None
        statements.send(_NOTE_WRITE, [call.lock, self._process, number])
        statements.send(b"COMMIT")
        # After the commit: within it, NOTIFY would make every room's commits wait for each other.
        listener.notify(statements, tx.rings, self._process)
        call.unconfirmed = number, tx, result
        statements.wait()
        following = [row[0] for row in followers.rows] if followers else []
        listener.notify(statements, following, self._process)
        statements.wait()
        self._left.difference_update(tx.ended)
        if rings := tx.rings + following:
            call.loop.call_soon_threadsafe(self._listener.ring, rings)

    @contextmanager
    def _transaction(
        self, connection: Connection, lock: int | None
    ) -> Iterator[PostgresTransaction]:
        """Yields a transaction: a read or, with `lock`, a write, which `_commit` may end."""
        statements = connection.statements
        try:
            owner = Owner(self.url, self._clock, self._process, self._left)
            tx = PostgresTransaction(statements, owner, lock)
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
