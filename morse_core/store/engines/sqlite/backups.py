"""Copies the store through SQLite's backup API, which is safe while agents run.

Copying the file is not: recent commits are in the log beside it, and a log that is left beside
another file corrupts that.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from morse_core import lazy
from morse_core.config.settings import make_private_folder
from morse_core.errors import InputError, StoreError
from morse_core.store.engines.interface import ProgressCallback
from morse_core.store.engines.sqlite import doorbell, failures, preserving, schema
from morse_core.store.engines.sqlite.transaction import SqliteTransaction
from morse_core.store.members import sessions
from morse_core.system.clock import Clock

_LOCK_PATIENCE_SECONDS = 10


def back_up(store: Path, target: Path) -> int:
    """Copies the store to `target`, whole or not at all. Returns how many messages it has."""
    if os.path.lexists(target):
        raise InputError(f"{target} exists. Choose another file.")
    with _explained(target), _copy_of(store, target) as (copy, draft):
        (count,) = copy.execute("SELECT count(*) FROM messages").fetchone()
        os.replace(draft, target)
    return int(count)


def restore(store: Path, source: Path, clock: Clock) -> tuple[int, Path | None]:
    """Replaces the store with a backup.

    Returns how many messages the store now has, and where the replaced store is kept.
    """
    if not source.is_file() or (store.exists() and source.samefile(store)):
        raise InputError(f"{source} is not a backup. Give a file that `morse backup` wrote.")
    with _explained(store):
        make_private_folder(store.parent)
        with _copy_of(source, store) as (copy, _):
            _make_ready(copy, source, store, clock)
            kept = _keep_aside(store)
            schema.create_if_missing(store)
            with closing(_connect(store)) as live:
                _preserve(live, copy, store, clock)
                copy.backup(live, progress=lambda status, *_: _check_not_locked(status, store))
            (count,) = copy.execute("SELECT count(*) FROM messages").fetchone()
    doorbell.ring_all(doorbell.folder_for(store))
    return count, kept


@contextmanager
def snapshot(store: Path, on_upgrade: ProgressCallback) -> Iterator[sqlite3.Connection]:
    """Yields a private copy in the latest format. Raises if the store is written to meanwhile.

    The copy is a temporary database of SQLite's. Its file has no name, so a kill leaves nothing.
    """
    with _explained(store), closing(_connect(store)) as watcher:
        before = watcher.execute("PRAGMA data_version").fetchone()
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            _fill(copy, store)
            copy.execute("BEGIN")
            schema.bring_up_to_date(copy, store, on_upgrade)
            copy.execute("COMMIT")
            yield copy
        if watcher.execute("PRAGMA data_version").fetchone() != before:
            raise StoreError(
                f"The store {store} was written to meanwhile, so nothing was copied. "
                "Stop its agents and servers, and try again."
            )


def _make_ready(copy: sqlite3.Connection, source: Path, store: Path, clock: Clock) -> None:
    """Checks and upgrades a backup's copy, and ends its sessions, whose processes are gone."""
    if (damage := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise InputError(f"The backup {source} is damaged ({damage}). Nothing was restored.")
    copy.execute("BEGIN")
    schema.bring_up_to_date(copy, source)
    tx = _transaction(copy, store, clock)
    for session_id in tx.column("SELECT session_id FROM sessions"):
        sessions.end(tx, session_id)
    copy.execute("COMMIT")


def _preserve(
    live: sqlite3.Connection, copy: sqlite3.Connection, store: Path, clock: Clock
) -> None:
    """Copies into the backup what a restore must not undo."""
    live.execute("BEGIN IMMEDIATE")
    schema.bring_up_to_date(live, store)
    copy.execute("BEGIN")
    preserving.preserve(_transaction(live, store, clock), _transaction(copy, store, clock))
    copy.execute("COMMIT")
    live.execute("COMMIT")


def _transaction(connection: sqlite3.Connection, store: Path, clock: Clock) -> SqliteTransaction:
    connection.row_factory = sqlite3.Row
    return SqliteTransaction(connection, clock(), doorbell.Probe(doorbell.folder_for(store)))


def _keep_aside(store: Path) -> Path | None:
    """Saves the store that a restore is about to replace, and returns where.

    A healthy store is copied, so that its processes carry on. A damaged store is moved.
    """
    if not store.exists():
        return None
    names = (store.with_name(f"{store.name}.replaced-{n}") for n in range(1, 2**31))
    kept = next(name for name in names if not os.path.lexists(name))
    try:
        with _copy_of(store, kept) as (copy, draft):
            if copy.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok":
                os.replace(draft, kept)
                return kept
    except (InputError, sqlite3.DatabaseError) as error:
        if isinstance(error, sqlite3.OperationalError):  # locked or full, and not damaged
            raise
    for suffix in ("", "-wal", "-shm"):
        if os.path.exists(f"{store}{suffix}"):
            os.rename(f"{store}{suffix}", f"{kept}{suffix}")
    return kept


@contextmanager
def _copy_of(source: Path, beside: Path) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """Yields a private copy in one file, which is removed afterwards unless it was renamed.

    A kill leaves the file, so it is not hidden, and its name says what it is.
    """
    descriptor, name = lazy.tempfile.mkstemp(prefix=f"{beside.name}.partial-", dir=beside.parent)
    os.close(descriptor)
    try:
        with closing(_connect(Path(name))) as copy:
            _fill(copy, source)
            copy.execute("PRAGMA journal_mode = DELETE")
            yield copy, Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _fill(copy: sqlite3.Connection, source: Path) -> None:
    try:
        with closing(_connect(source)) as original:
            schema.recognise(original, source)
            original.backup(copy)
    except (StoreError, sqlite3.DatabaseError) as error:
        if isinstance(error, sqlite3.OperationalError):
            raise
        raise InputError(f"{source} is not a morse store, or is damaged.") from None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}).") from error
    except sqlite3.DatabaseError as error:
        raise failures.explain(error, path) from error


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_LOCK_PATIENCE_SECONDS, isolation_level=None)


def _check_not_locked(status: int, store: Path) -> None:
    """Raises if a backup step found the store locked. Python would try again for ever."""
    if status == sqlite3.SQLITE_BUSY:
        raise failures.locked(store)
