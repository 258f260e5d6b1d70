"""Runs transactions, each as one call on aiosqlite's thread.

One call means one thread hop, and no transaction left open by a cancelled await. Cancelling does
not stop the work: it commits or rolls back whole.

A call that finds the store locked waits in a queue on the event loop, and takes the thread only
for short tries. So reads go on meanwhile, and each call gives up at its own deadline.
"""

import asyncio
import math
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar, cast

import aiosqlite

from morse_core.clock import Clock
from morse_core.errors import LockedError
from morse_core.store.sqlite import doorbell, failures, markers, schema, space
from morse_core.store.transaction import Transaction

LOCK_PATIENCE_SECONDS = 10.0
_TRY_SECONDS = 0.02
_WAL_BYTES = 4 * 1024 * 1024
_CHECKPOINT_EVERY_SECONDS = 0.02
_CHECKPOINT_PATIENCE_SECONDS = 0.25

T = TypeVar("T")


class _Worker(aiosqlite.Connection):
    """aiosqlite offers only single statements, and each would cost a hop of its own."""

    async def start(self) -> None:
        self._thread.daemon = True  # or a script that never closes its mailbox could not exit
        try:
            await self
        except BaseException:
            self._thread.join()  # it reports its end to a loop that might close first
            raise

    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        return cast(T, await self._execute(function, self._conn))  # type: ignore[no-untyped-call]


class _Call:
    def __init__(self, patience: float) -> None:
        self.began = time.monotonic()
        self.deadline = self.began + patience
        self.is_queued = self.is_over = False


class Database:
    """Connects on first use, and again if the file is deleted or replaced."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = Path(os.path.realpath(path))
        self.bells = doorbell.folder_for(self.path)
        self.clock = clock
        self._worker: _Worker | None = None
        self._connecting: asyncio.Task[_Worker] | None = None
        self._stores = 0
        self._schema_version: int | None = None
        self._inode: int | None = None
        self._give_up_at = math.inf
        self._next_checkpoint = 0.0
        self._queue = asyncio.Lock()
        self._queued: list[_Call] = []
        """Changed only on the worker's thread, where the order of calls is settled."""

    @property
    def is_connected(self) -> bool:
        """Whether the open file is still the one at the path."""
        return self._worker is not None and self._inode == _inode(self.path)

    @property
    def generation(self) -> int:
        """Changes when the store may be another one, in which every session is unknown."""
        return self._stores if self.is_connected else 0

    async def connect(self) -> None:
        if not self.is_connected:
            await self._call(lambda _: None)

    async def run(self, work: Callable[[Transaction], T], *, patience: float | None = None) -> T:
        """Runs `work` in a transaction, which takes the write lock only if it writes."""
        return await self._retry(
            lambda connection, call: self._transact(connection, work, call), patience
        )

    async def release_pages(self, count: int) -> None:
        """Gives free pages back to the file system, which happens at the checkpoint."""

        def release(connection: sqlite3.Connection, call: _Call) -> None:
            sql = f"PRAGMA incremental_vacuum({count})"
            self._patiently(lambda _: connection.executescript(sql), _TRY_SECONDS)
            self._checkpoint(connection)

        await self._retry(release, None)

    def hurry(self, seconds: float) -> None:
        """The process is ending: wait no longer than this for anybody's lock."""
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    async def close(self) -> None:
        if self._connecting:
            await asyncio.wait([self._connecting])
        await self._disconnect()
        self._queue = asyncio.Lock()  # a lock belongs to one event loop

    async def _retry(
        self, attempt: Callable[[sqlite3.Connection, _Call], T], patience: float | None
    ) -> T:
        call = _Call(LOCK_PATIENCE_SECONDS if patience is None else patience)
        queue = self._queue
        try:
            with suppress(LockedError):
                return await self._call(lambda connection: attempt(connection, call))
            try:
                async with asyncio.timeout(call.deadline - time.monotonic()):
                    await queue.acquire()
            except TimeoutError:
                raise failures.locked(self.path) from None
            try:
                while time.monotonic() < min(call.deadline, self._give_up_at):
                    with suppress(LockedError):
                        return await self._call(lambda connection: attempt(connection, call))
                raise failures.locked(self.path)
            finally:
                queue.release()
        finally:
            call.is_over = True

    async def _call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        try:
            worker = self._worker
            if worker is None or not self.is_connected:
                if self._connecting is None or self._connecting.done():
                    self._connecting = asyncio.create_task(self._connect())
                worker = await asyncio.shield(self._connecting)
            return await worker.call(function)
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            # SQLite keeps a file read-only if it was so when opened; the next try starts afresh.
            if failures.code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                self._inode = None
            raise failures.explain(error, self.path) from error

    async def _connect(self) -> _Worker:
        await self._disconnect()
        worker = _Worker(self._open, iter_chunk_size=64)
        await worker.start()
        self._worker, self._stores, self._schema_version = worker, self._stores + 1, None
        return worker

    async def _disconnect(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.close()

    def _open(self) -> sqlite3.Connection:
        schema.check_sqlite()
        schema.create_if_missing(self.path)
        self._inode = _inode(self.path)
        connection = self._connection()
        connection.row_factory = sqlite3.Row
        # fullfsync is for macOS, whose plain fsync leaves the data in the drive's cache.
        pragmas = f"""PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                      PRAGMA wal_autocheckpoint = 0;
                      PRAGMA journal_size_limit = {_WAL_BYTES}"""

        def set_up(_again: bool) -> None:
            schema.recognise(connection, self.path)
            connection.executescript(pragmas)

        try:
            self._patiently(set_up, LOCK_PATIENCE_SECONDS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _transact(
        self, connection: sqlite3.Connection, work: Callable[[Transaction], T], call: _Call
    ) -> T:
        self._queued = [other for other in self._queued if not other.is_over]
        # Writes keep the order in which they were asked for, so that mail does too.
        may_write = call.is_queued or not self._queued

        def attempt(again: bool) -> tuple[Transaction, T]:
            try:
                connection.execute("BEGIN IMMEDIATE" if again or call.is_queued else "BEGIN")
                schema.bring_up_to_date(connection, self.path)
                self._notice_restore(connection)
                # The clock is read once the view is fixed, so no row seen is from the future.
                tx = Transaction(connection, self.clock(), doorbell.Probe(self.bells))
                result = work(tx)
                if tx.wrote and not may_write:
                    raise failures.locked(self.path)
                if tx.filed:
                    space.check(self.path, tx.filed)
                markers.update(self.path, tx.markers, lambda: take_write_lock(tx))
                if len(tx.rings) == 1:
                    # It can see nothing before the commit, but is up and warm by the real ring.
                    doorbell.ring(self.bells, tx.rings)
                if tx.wrote:
                    tx.rings += tx.column(
                        """SELECT token FROM sessions
                           WHERE kind IN ('dashboard', 'follower') AND +kind = 'follower'"""
                    )
                connection.execute("COMMIT")
            finally:
                connection.rollback()
            return tx, result

        try:
            tx, result = self._patiently(attempt, _TRY_SECONDS if may_write else 0, call.began)
        except (sqlite3.OperationalError, LockedError):
            if not call.is_queued:
                call.is_queued = True
                self._queued.append(call)
            raise
        doorbell.ring(self.bells, tx.rings)
        if tx.ended:
            self._remove_files(connection, tx.ended)
        if tx.wrote:
            self._checkpoint_if_due(connection)
        return result

    def _notice_restore(self, connection: sqlite3.Connection) -> None:
        """A restore keeps the file, and SQLite marks it only as a change of schema."""
        (version,) = connection.execute("PRAGMA schema_version").fetchone()
        self._stores += self._schema_version not in (None, version)
        self._schema_version = version

    def _remove_files(self, connection: sqlite3.Connection, tokens: list[str]) -> None:
        """A dead FIFO stays for as long as any session needs it as proof of its death."""
        for token in tokens:
            doorbell.remove_mark(self.bells, token)
        sql = "SELECT 1 FROM sessions WHERE token BETWEEN :bell AND :bell || '/' LIMIT 1"
        with suppress(sqlite3.DatabaseError):  # the commit before it stands
            for bell in set(map(doorbell.bell_of, tokens)):
                if not connection.execute(sql, {"bell": bell}).fetchall():
                    doorbell.remove_if_dead(self.bells, bell)

    def _patiently(
        self, attempt: Callable[[bool], T], seconds: float, waiting_since: float | None = None
    ) -> T:
        """Retries while the store is locked.

        SQLite's own waiting backs off to 100 ms, which starves a writer in a busy room, and
        cannot be cut short by a signal.
        """
        began, again = time.monotonic(), False
        while True:
            try:
                return attempt(again)
            except sqlite3.OperationalError as error:
                now = time.monotonic()
                is_locked = failures.code(error) == sqlite3.SQLITE_BUSY
                if not is_locked or now >= min(began + seconds, self._give_up_at):
                    raise
            again = True
            time.sleep(min(0.0002 + (now - (waiting_since or began)) / 4, 0.01))

    def _checkpoint_if_due(self, connection: sqlite3.Connection) -> None:
        if space.wal_size(self.path) > _WAL_BYTES and time.monotonic() > self._next_checkpoint:
            self._checkpoint(connection)
            self._next_checkpoint = time.monotonic() + _CHECKPOINT_EVERY_SECONDS

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Copies the log into the store, while a second connection holds the write lock.

        SQLite's automatic checkpoint runs beside writers. In a busy room it never catches up, so
        the log grows; and before 3.51.3 that race can lose commits (the WAL-reset bug).
        """
        # The commit before it stands whatever happens here, and a later one will try again.
        with suppress(sqlite3.DatabaseError), closing(self._connection()) as guard:
            self._patiently(
                lambda _: guard.execute("BEGIN IMMEDIATE"), _CHECKPOINT_PATIENCE_SECONDS
            )
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _connection(self) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw", uri=True, timeout=0, isolation_level=None
        )


def revision(tx: Transaction) -> tuple[int, int]:
    """`data_version` moves with every commit but this connection's own, which are counted."""
    return tx.value("PRAGMA data_version"), tx.connection.total_changes


def take_write_lock(tx: Transaction) -> None:
    """Changes no row, so nothing reaches the disk and no bell rings."""
    tx.execute("UPDATE rooms SET revision = revision WHERE 0")


def _inode(path: Path) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return -1
