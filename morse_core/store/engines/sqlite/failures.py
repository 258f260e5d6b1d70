"""Turns SQLite's errors into errors that name the cause and the remedy."""

import sqlite3
from pathlib import Path

from morse_core.errors import LockedError, StoreError
from morse_core.store.engines.sqlite import schema


def code(error: Exception) -> int:
    """Returns SQLite's primary result code for the error, or 0."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def locked(path: Path, *, is_outdated: bool = False) -> LockedError:
    if is_outdated:
        return LockedError(
            f"The store {path} is being upgraded by another morse, or is locked, so nothing was "
            "written. Try again: a million messages can take a minute."
        )
    return LockedError(
        f"The store {path} is locked by another process, so nothing was written. "
        "Try again, or end the program that holds it."
    )


def explain(error: sqlite3.DatabaseError | OSError, path: Path) -> StoreError:
    cause = (isinstance(error, OSError) and error.strerror) or str(error)
    match code(error):
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return locked(path)
        case sqlite3.SQLITE_INTERRUPT:
            return StoreError(
                f"The store {path} needs an upgrade, which this could not wait for. "
                "It is unchanged. Run `morse doctor` to upgrade it."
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
