"""Copies the store's log into its file, while a second connection holds the write lock.

SQLite's automatic checkpoint runs beside writers. In a busy room it never catches up, so the log
grows; and before 3.51.3 that race can lose commits (the WAL-reset bug).
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from morse_core.store.engines.chores import Chore
from morse_core.store.engines.sqlite import failures, space
from morse_core.store.engines.sqlite.connections import connect

WAL_BYTES = 4 * 1024 * 1024
"""The size of the log at which a checkpoint is due."""

_EVERY_SECONDS = 0.02
_PATIENCE_SECONDS = 0.25


class Checkpoints:
    """Runs one engine's checkpoints, on its worker's thread."""

    def __init__(
        self, store: Path, retry_while_locked: Callable[[Callable[[bool], object], float], object]
    ) -> None:
        self._store, self._retry_while_locked = store, retry_while_locked
        self._not_before = 0.0
        self._chore = Chore("copy the store's log into its file")

    def run_if_due(self, connection: sqlite3.Connection) -> None:
        if space.wal_size(self._store) > WAL_BYTES and time.monotonic() > self._not_before:
            self.run(connection)
            self._not_before = time.monotonic() + _EVERY_SECONDS

    def run(self, connection: sqlite3.Connection) -> None:
        # The commit has succeeded whatever happens here, and a later commit will try again.
        with self._chore.attempt():
            try:
                with closing(connect(self._store)) as guard:
                    self._retry_while_locked(
                        lambda _: guard.execute("BEGIN IMMEDIATE"), _PATIENCE_SECONDS
                    )
                    connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            except sqlite3.DatabaseError as error:
                raise failures.explain(error, self._store) from error
