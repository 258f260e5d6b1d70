"""Keeps the results of remote clients' writes, so that a repeated request is not run twice.

Each result is stored in the transaction that made the write.
"""

from morse_core import names
from morse_core.errors import MorseError
from morse_core.store.transaction import Transaction

_FORGET_EVERY = 256
_ERASED = ""


def result(tx: Transaction, key: str) -> str | None:
    """Returns the result of the request with this key, if that has been done."""
    found: str | None = tx.value("SELECT result FROM requests WHERE key = :key", key=key)
    if found == _ERASED:
        raise MorseError("That was done, but its answer was lost in a reset or a prune since.")
    return found


def remember(tx: Transaction, key: str, encoded: str, *, room: str, for_seconds: float) -> None:
    number = tx.value(
        """INSERT INTO requests (key, room, until_at, result)
           VALUES (:key, :room, :until, :result) RETURNING id""",
        key=key,
        room=names.key(room),
        until=tx.now.wall + for_seconds,
        result=encoded,
    )
    if number % _FORGET_EVERY == 0:
        _forget_old(tx)


def erase(tx: Transaction, room: str) -> None:
    """Erases a room's results, which may quote deleted mail. A repeat is still not run twice."""
    _forget_old(tx)
    sql = "UPDATE requests SET result = :erased WHERE coalesce(room, :room) = :room"
    tx.execute(sql, erased=_ERASED, room=names.key(room))


def _forget_old(tx: Transaction) -> None:
    tx.execute("DELETE FROM requests WHERE until_at < :now", now=tx.now.wall)
