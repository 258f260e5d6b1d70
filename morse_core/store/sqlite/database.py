"""Runs transactions, each as one call on aiosqlite's thread.

One call means one thread hop, no lock between coroutines, and no transaction left open by a
cancelled await. Cancelling does not stop the work: it commits or rolls back whole.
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
from morse_core.errors import StoreError
from morse_core.store.sqlite import doorbell, schema
from morse_core.store.transaction import Transaction

LOCK_PATIENCE_SECONDS = 10.0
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


class Database:
    """Connects on first use, and again if the file is deleted or replaced."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = Path(os.path.realpath(path))
        self.bells = doorbell.folder_for(self.path)
        self._clock = clock
        self._worker: _Worker | None = None
        self._connecting: asyncio.Task[_Worker] | None = None
        self._connections = 0
        self._inode: int | None = None
        self._give_up_at = math.inf
        self._next_checkpoint = 0.0

    @property
    def is_connected(self) -> bool:
        """Whether the open file is still the one at the path."""
        return self._worker is not None and self._inode == _inode(self.path)

    @property
    def connection_number(self) -> int | None:
        """Changes when the store may be another one, in which every session is unknown."""
        return self._connections if self.is_connected else None

    async def connect(self) -> None:
        if not self.is_connected:
            await self._call(lambda _: None)

    async def run(self, work: Callable[[Transaction], T], *, patience: float | None = None) -> T:
        """Runs `work` in a transaction, which takes the write lock only if it writes."""
        return await self._call(lambda connection: self._transact(connection, work, patience))

    async def release_pages(self, count: int) -> None:
        """Gives free pages back to the file system, which happens at the checkpoint."""

        def release(connection: sqlite3.Connection) -> None:
            sql = f"PRAGMA incremental_vacuum({count})"
            self._patiently(lambda _: connection.executescript(sql), None)
            self._checkpoint(connection)

        await self._call(release)

    def hurry(self, seconds: float) -> None:
        """The process is ending: wait no longer than this for anybody's lock."""
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    async def close(self) -> None:
        if self._connecting:
            await asyncio.wait([self._connecting])
        await self._disconnect()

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
            if _code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                self._inode = None
            raise _explain(error, self.path) from error

    async def _connect(self) -> _Worker:
        await self._disconnect()
        worker = _Worker(self._open, iter_chunk_size=64)
        await worker.start()
        self._worker, self._connections = worker, self._connections + 1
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
        try:
            self._patiently(lambda _: schema.recognise(connection, self.path), None)
            self._patiently(lambda _: connection.executescript(pragmas), None)
        except BaseException:
            connection.close()
            raise
        return connection

    def _transact(
        self,
        connection: sqlite3.Connection,
        work: Callable[[Transaction], T],
        patience: float | None,
    ) -> T:
        def attempt(again: bool) -> tuple[Transaction, T]:
            try:
                connection.execute("BEGIN IMMEDIATE" if again else "BEGIN")
                schema.bring_up_to_date(connection, self.path)
                # The clock is read once the view is fixed, so no row seen is from the future.
                tx = Transaction(connection, self._clock(), self.bells)
                result = work(tx)
                if len(tx.rings) == 1:
                    # It can see nothing before the commit, but is up and warm by the real ring.
                    doorbell.ring(self.bells, tx.rings[0])
                if tx.wrote:
                    tx.rings += tx.column(
                        "SELECT token FROM sessions WHERE kind IN ('dashboard', 'follower')"
                    )
                connection.execute("COMMIT")
            finally:
                connection.rollback()
            return tx, result

        tx, result = self._patiently(attempt, patience)
        for token in dict.fromkeys(tx.rings):
            doorbell.ring(self.bells, token)
        if tx.wrote:
            self._checkpoint_if_due(connection)
        return result

    def _patiently(self, attempt: Callable[[bool], T], patience: float | None) -> T:
        """Retries while the store is locked.

        SQLite's own waiting backs off to 100 ms, which starves a writer in a busy room, and
        cannot be cut short by a signal.
        """
        began, again = time.monotonic(), False
        deadline = began + (LOCK_PATIENCE_SECONDS if patience is None else patience)
        while True:
            try:
                return attempt(again)
            except sqlite3.OperationalError as error:
                now = time.monotonic()
                if _code(error) != sqlite3.SQLITE_BUSY or now > min(deadline, self._give_up_at):
                    raise
            again = True
            time.sleep(min(0.0002 + (now - began) / 4, 0.01))

    def _checkpoint_if_due(self, connection: sqlite3.Connection) -> None:
        if _wal_size(self.path) > _WAL_BYTES and time.monotonic() > self._next_checkpoint:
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


def _wal_size(path: Path) -> int:
    try:
        return os.stat(f"{path}-wal").st_size
    except OSError:
        return 0


def _inode(path: Path) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return -1


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _explain(error: sqlite3.DatabaseError | OSError, path: Path) -> StoreError:
    cause = (isinstance(error, OSError) and error.strerror) or str(error)
    match _code(error):
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return StoreError(
                f"The store {path} is locked by another process, so nothing was written. "
                "Try again, or end the program that holds it."
            )
        case sqlite3.SQLITE_NOTADB:
            return schema.foreign(path)
        case sqlite3.SQLITE_CORRUPT:
            return schema.corrupt(path, cause)
        case sqlite3.SQLITE_ERROR if cause.startswith(("no such module", "no such function")):
            return schema.unfit_sqlite()
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return StoreError(
                f"Cannot write to the store {path} ({cause}). The disk may be full: "
                "free some space and try again."
            )
    return StoreError(
        f"Cannot use the store {path} ({cause}). Make sure that it and its folder are writable, "
        "or set MORSE_HOME to a folder that is."
    )
