"""Keeps the results of remote clients' writes, so that a repeated request is not run twice.

Each result is stored in the transaction that made the write.
"""

from morse_core.store.transaction import Transaction

_FORGET_EVERY = 256


def result(tx: Transaction, key: str) -> str | None:
    found: str | None = tx.value("SELECT result FROM requests WHERE key = :key", key=key)
    return found


def remember(tx: Transaction, key: str, encoded: str, *, for_seconds: float) -> None:
    number = tx.value(
        "INSERT INTO requests (key, until_at, result) VALUES (:key, :until, :result) RETURNING id",
        key=key,
        until=tx.now.wall + for_seconds,
        result=encoded,
    )
    if number % _FORGET_EVERY == 0:
        tx.execute("DELETE FROM requests WHERE until_at < :now", now=tx.now.wall)
