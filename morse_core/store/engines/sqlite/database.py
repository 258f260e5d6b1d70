"""Implements `Engine` on SQLite. It runs each transaction as one call on aiosqlite's thread.

One call means one thread hop, and no transaction left open by a cancelled await.

A call that finds the store locked waits in a queue on the event loop, and takes the thread only
for short tries. So reads go on meanwhile, and each call gives up at its own deadline.
"""

import asyncio
import math
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from morse_core.errors import LockedError
from morse_core.store.engines.bell import bell_of
from morse_core.store.engines.interface import LOCK_PATIENCE_SECONDS, ProgressCallback, Upkeep
from morse_core.store.engines.sqlite import doorbell, failures, markers, schema, space
from morse_core.store.engines.sqlite.checkpoints import WAL_BYTES, Checkpoints
from morse_core.store.engines.sqlite.connections import Worker, connect
from morse_core.store.engines.sqlite.queue import WriterQueue
from morse_core.store.engines.sqlite.transaction import SqliteTransaction
from morse_core.store.engines.sqlite.upkeep import SqliteUpkeep
from morse_core.store.members import sessions
from morse_core.store.transaction import Transaction
from morse_core.system.clock import Clock

_BUSY = sqlite3.SQLITE_BUSY
_TRY_SECONDS = 0.02

T = TypeVar("T")


class _Call:
    """The state of one `run`, which lasts through its retries."""

    def __init__(self, patience: float | None, *, is_synced: bool) -> None:
        self.began, self.is_synced = time.monotonic(), is_synced
        self.deadline = self.began + (LOCK_PATIENCE_SECONDS if patience is None else patience)
        self.is_queued = self.is_over = False


class Database:
    """The SQLite engine. It connects on first use, and again if the file is deleted or replaced."""

    fault = None

    def __init__(
        self, path: Path, clock: Clock, on_upgrade: ProgressCallback | None = None
    ) -> None:
        self.path = Path(os.path.realpath(path))
        self.bells = doorbell.folder_for(self.path)
        self.clock, self._on_upgrade = clock, on_upgrade
        self._writers: WriterQueue | None = None
        self._is_synced, self._is_outdated = True, False
        self._worker: Worker | None = None
        self._connecting: asyncio.Task[Worker] | None = None
        self._generation = 0
        self._schema_version: int | None = None
        self._inode: int | None = None
        self._give_up_at = math.inf
        self._checkpoints = Checkpoints(self.path, self._retry_while_locked)
        self._queue = asyncio.Lock()
        self._queued: list[_Call] = []
        """The calls that wait for the write lock. Only the worker's thread changes the list."""

    @property
    def is_connected(self) -> bool:
        """Whether the open file is still the one at the path."""
        return self._worker is not None and self._inode == _inode(self.path)

    @property
    def generation(self) -> int:
        return self._generation if self.is_connected else 0

    @property
    def edition(self) -> int:
        return self.generation

    @property
    def upkeep(self) -> Upkeep:
        return SqliteUpkeep(self.path, self.clock, self.run, self.release_pages)

    async def shared_id(self) -> None:
        return None

    def exists(self) -> bool:
        return self.path.exists()

    def another(self) -> "Database":
        return Database(self.path, self.clock)

    def new_bell(self, *, of_server: bool) -> doorbell.Doorbell:
        return doorbell.Doorbell(self.bells, of_server=of_server)

    def mark_left(self, session_id: str) -> None:
        doorbell.mark_left(self.bells, session_id)

    def marker(self, room: str, name: str) -> Path:
        return markers.path_for(self.path, room, name)

    async def connect(self) -> None:
        if not self.is_connected:
            await self._call(lambda _: None)

    async def run(
        self,
        work: Callable[[Transaction], T],
        *,
        room: str = "",
        patience: float | None = None,
        is_change: bool = False,
        likely_writes: bool = False,
    ) -> T:
        call = _Call(patience, is_synced=is_change)
        return await self._retry(lambda connection: self._transact(connection, work, call), call)

    async def release_pages(self, count: int) -> None:
        """Gives free pages back to the file system, which happens at the checkpoint."""

        def release(connection: sqlite3.Connection) -> None:
            sql = f"PRAGMA incremental_vacuum({count})"
            self._retry_while_locked(lambda _: connection.executescript(sql), _TRY_SECONDS)
            self._checkpoints.run(connection)

        await self._retry(release, _Call(None, is_synced=False))

    def hurry(self, seconds: float) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    async def close(self) -> None:
        if self._connecting:
            await asyncio.wait([self._connecting])
        await self._disconnect()
        self._queue = asyncio.Lock()  # a lock belongs to one event loop

    async def _retry(self, attempt: Callable[[sqlite3.Connection], T], call: _Call) -> T:
        """Tries once and, if the store is locked, queues and tries until the call's deadline."""
        queue = self._queue
        try:
            with suppress(LockedError):
                return await self._call(attempt)
            try:
                async with asyncio.timeout(call.deadline - time.monotonic()):
                    await queue.acquire()
            except TimeoutError:
                raise failures.locked(self.path, is_outdated=self._is_outdated) from None
            try:
                while time.monotonic() < min(call.deadline, self._give_up_at):
                    with suppress(LockedError):
                        return await self._call(attempt)
                raise failures.locked(self.path, is_outdated=self._is_outdated)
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

    async def _connect(self) -> Worker:
        await self._disconnect()
        worker = Worker(self._open, iter_chunk_size=64)
        await worker.start()
        self._worker, self._generation, self._schema_version = worker, self._generation + 1, None
        self._writers, self._is_synced = WriterQueue(self.path), True
        return worker

    async def _disconnect(self) -> None:
        worker, writers, self._worker = self._worker, self._writers, None
        if worker and writers:
            try:
                await worker.close()
            finally:
                writers.close()

    def _open(self) -> sqlite3.Connection:
        schema.check_sqlite()
        schema.create_if_missing(self.path)
        self._inode = _inode(self.path)
        connection = connect(self.path)
        connection.row_factory = sqlite3.Row
        # fullfsync is for macOS, whose plain fsync leaves the data in the drive's cache.
        pragmas = f"""PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                      PRAGMA wal_autocheckpoint = 0;
                      PRAGMA journal_size_limit = {WAL_BYTES}"""

        def set_up(_again: bool) -> None:
            schema.recognise(connection, self.path)
            connection.executescript(pragmas)

        try:
            self._retry_while_locked(set_up, LOCK_PATIENCE_SECONDS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _transact(
        self, connection: sqlite3.Connection, work: Callable[[Transaction], T], call: _Call
    ) -> T:
        """Runs `work` in a transaction on the worker's thread, and then rings the doorbells.

        The first try begins as a read. A retry takes the write lock at once.
        """
        self._queued = [other for other in self._queued if not other.is_over]
        # Writes keep the order in which they were asked for, so that mail does too.
        is_first, writers = call.is_queued or not self._queued, self._writers
        assert writers

        def check_turn() -> None:
            if not (is_first and writers.is_turn(call.began)):
                raise failures.locked(self.path)

        def attempt(again: bool) -> tuple[Transaction, T]:
            if writes := again or call.is_queued:
                check_turn()
            try:
                self._begin(connection, writes=writes, is_synced=call.is_synced)
                # The clock is read once the view is fixed, so no row seen is from the future.
                now, probe = self.clock(), doorbell.Probe(self.bells)
                tx = SqliteTransaction(connection, now, probe, None if writes else check_turn)
                result = work(tx)
                if call.is_synced or not tx.needs_sync:
                    self._commit(tx)
                    return tx, result
            finally:
                connection.rollback()
            call.is_synced = True  # SQLite can't change this in a transaction, so start again
            return attempt(True)

        try:
            with writers.place(call.began):
                tx, result = self._retry_while_locked(
                    attempt, _TRY_SECONDS if is_first else 0, call.began
                )
        except (sqlite3.OperationalError, LockedError):
            if not call.is_queued:
                call.is_queued = True
                self._queued.append(call)
            raise
        doorbell.ring(self.bells, tx.rings)
        if tx.ended:
            self._remove_files(connection, tx.ended)
        if tx.changes:
            self._checkpoints.run_if_due(connection)
        return result

    def _begin(self, connection: sqlite3.Connection, *, writes: bool, is_synced: bool) -> None:
        if is_synced != self._is_synced:
            connection.execute(f"PRAGMA synchronous = {'FULL' if is_synced else 'NORMAL'}")
            self._is_synced = is_synced
        connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        self._is_outdated = schema.format_of(connection, self.path) < len(schema.MIGRATIONS)
        if self._is_outdated:
            schema.bring_up_to_date(connection, self.path, self._on_upgrade_progress)
            connection.execute("COMMIT")  # apart from the work, which may fail
            self._checkpoints.run_if_due(connection)
            self._begin(connection, writes=writes, is_synced=is_synced)
        self._notice_restore(connection)

    def _on_upgrade_progress(self, done: int, total: int) -> bool:
        """Reports an upgrade's progress. Returns whether to give up, as the process is ending."""
        if self._on_upgrade:
            self._on_upgrade(done, total)
        return time.monotonic() > self._give_up_at

    def _commit(self, tx: SqliteTransaction) -> None:
        if tx.filed:
            space.check(self.path, tx.filed)
        markers.update(self.path, tx.markers, tx.lock)
        if tx.changes:
            tx.ring_selected(sessions.FOLLOWERS)
        tx.connection.execute("COMMIT")

    def _notice_restore(self, connection: sqlite3.Connection) -> None:
        """Starts a new generation if the store was restored from a backup.

        A restore keeps the file, and SQLite shows it only as a change of schema.
        """
        (version,) = connection.execute("PRAGMA schema_version").fetchone()
        self._generation += self._schema_version not in (None, version)
        self._schema_version = version

    def _remove_files(self, connection: sqlite3.Connection, session_ids: list[str]) -> None:
        """Removes the marks and the dead FIFOs of sessions that have ended.

        A dead FIFO stays for as long as any session needs it as proof of its death.
        """
        for session_id in session_ids:
            doorbell.remove_mark(self.bells, session_id)
        sql = "SELECT 1 FROM sessions WHERE session_id BETWEEN :bell AND :bell || '/' LIMIT 1"
        with suppress(sqlite3.DatabaseError):  # the commit has succeeded, whatever happens here
            for bell in set(map(bell_of, session_ids)):
                if not connection.execute(sql, {"bell": bell}).fetchall():
                    doorbell.remove_if_dead(self.bells, bell)

    def _retry_while_locked(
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
            except (sqlite3.OperationalError, LockedError) as error:
                now = time.monotonic()
                is_locked = isinstance(error, LockedError) or failures.code(error) == _BUSY
                if not is_locked or now >= min(began + seconds, self._give_up_at):
                    raise
            again = True
            time.sleep(min(0.0002 + (now - (waiting_since or began)) / 4, 0.01))


def _inode(path: Path) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return -1
