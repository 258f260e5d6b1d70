"""Creates a store, recognises one, and brings it up to date."""

import os
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from morse_core import lazy
from morse_core.config.settings import make_private_folder
from morse_core.errors import StoreError
from morse_core.store.mail import words

APPLICATION_ID = 0x4D525345  # "MRSE"
_STEPS_BETWEEN_REPORTS = 50_000
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


def create_if_missing(path: Path) -> None:
    """Creates the store. It appears whole, so no process ever sees it half made.

    Switching a file to WAL ignores the busy timeout, which is why first starts take turns.
    """
    if not _is_missing(path):
        return
    make_private_folder(path.parent)
    with lazy.filelock.FileLock(f"{path}-lock", timeout=30, mode=0o600):
        if not _is_missing(path):
            return
        draft = Path(f"{path}-new")
        # A deleted store's log and index, which live processes may still map, must not be reused.
        for leftover in ("-wal", "-shm", "-new", "-new-journal", "-new-wal", "-new-shm"):
            Path(f"{path}{leftover}").unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            # A send touches a dozen pages and changes little of each, so small ones sync sooner.
            connection.execute("PRAGMA page_size = 2048")
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("BEGIN")
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            bring_up_to_date(connection, path)
            connection.execute("COMMIT")
            connection.execute("PRAGMA journal_mode = WAL")
        os.replace(draft, path)


def recognise(connection: sqlite3.Connection, path: Path) -> None:
    """Raises if the file is not a morse store."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise foreign(path)


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Returns the store's format, and raises if it is newer than this morse can read.

    It runs first in every transaction, so no process writes to a store of a newer format.
    """
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store {path} was written by a newer morse (format {version}; this one reads up "
            f"to {len(MIGRATIONS)}). Upgrade morse and restart this program."
        )
    return int(version)


def bring_up_to_date(
    connection: sqlite3.Connection,
    path: Path,
    on_progress: Callable[[int, int], bool | None] = lambda done, total: None,
) -> None:
    """Runs the migrations that the store lacks. Call it in a transaction.

    `on_progress` is given the messages done and their total, and returns `True` to give up.
    """
    version, done = format_of(connection, path), 0
    (total,) = connection.execute("SELECT count(*) FROM messages").fetchone() if version else (0,)

    def search_words(subject: str | None, body: str) -> str:
        nonlocal done
        done += 1
        return words.words(subject, body)

    connection.create_function("search_words", 2, search_words)
    connection.set_progress_handler(lambda: on_progress(done, total), _STEPS_BETWEEN_REPORTS)
    try:
        for number, migration in enumerate(MIGRATIONS[version:], version + 1):
            for statement in _statements(migration):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number}")
    finally:
        connection.set_progress_handler(None, 0)
    on_progress(total, total)


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < (3, 35):
        raise unfit_sqlite()


def unfit_sqlite() -> StoreError:
    return StoreError(
        f"Morse needs SQLite 3.35 or later with FTS5 and JSON, which this Python's SQLite "
        f"{sqlite3.sqlite_version} is not. Install morse with a newer Python."
    )


def corrupt(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"The store {path} is corrupt ({cause}). It was left as it is. Run `morse restore "
        "FILE` if you have a backup. Else stop morse and move it aside with its -wal and -shm "
        "files; then salvage it with sqlite3's .recover, or start afresh."
    )


def foreign(path: Path) -> StoreError:
    return StoreError(
        f"{path} is not a morse store, or its header is damaged. It was left untouched. "
        "Move it aside, or point MORSE_DB elsewhere."
    )


def _is_missing(path: Path) -> bool:
    try:
        found = path.stat()
    except FileNotFoundError:
        return True
    if not stat.S_ISREG(found.st_mode):
        raise StoreError(f"{path} is not a regular file. Point MORSE_DB at one, or at a new name.")
    return found.st_size == 0


def _statements(migration: Path) -> Iterator[str]:
    """Yields a migration's statements. `executescript` would commit the open transaction."""
    statement = ""
    for line in migration.read_text(encoding="utf-8").splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
