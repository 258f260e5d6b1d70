"""Turns PostgreSQL's errors into errors that name the cause and remedy, never the password."""

import psycopg
from psycopg import errors

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import LockedError, OutageError, StoreError
from morse_core.text import one_line

# A refused connection has no error code.
_NO_FREE_CONNECTION = ("too many clients", "too many connections", "connection slots")


class Disconnected(Exception):
    """There is no usable connection just now, and the text says why."""


def cause(error: psycopg.Error) -> str:
    """Returns the error's main message, without the detail, which can quote a row."""
    said = error.diag.message_primary or str(error).strip().partition("\n")[0]
    return one_line(said.rpartition("failed: ")[2].removeprefix("FATAL:").strip(" ."), 200)


def locked(url: DatabaseUrl) -> LockedError:
    return LockedError(
        f"The room is locked in {url} by another process, so nothing was written. "
        "Try again, or end the program that holds it."
    )


def outage(url: DatabaseUrl, why: Disconnected, *, is_unknown: bool = False) -> OutageError:
    outcome = "Nothing was written. Check that it is running, and the URL's user and password."
    if any(words in str(why) for words in _NO_FREE_CONNECTION):
        outcome = "Nothing was written. Close other connections, or raise the limit on them."
    if is_unknown:
        outcome = "Whether the call took effect is unknown: look before you repeat it."
    return OutageError(f"Cannot connect to the database {url} ({why}). {outcome}")


def explain(error: psycopg.Error, url: DatabaseUrl) -> StoreError:
    if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected):
        return locked(url)
    remedy = "Nothing was written."
    if isinstance(error, errors.InsufficientPrivilege):
        remedy = "Connect as the user that owns morse's tables."
    elif isinstance(error, errors.DiskFull):
        remedy = "Free some space on its disk, and try again."
    return StoreError(f"Cannot use the database {url} ({cause(error)}). {remedy}")
