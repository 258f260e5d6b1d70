"""Implements `Transaction` on SQLite."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping

from morse_core.store.engines.sqlite import search
from morse_core.store.transaction import Liveness, Row, Transaction
from morse_core.system.clock import Moment


class SqliteTransaction(Transaction):
    def __init__(
        self,
        connection: sqlite3.Connection,
        now: Moment,
        liveness: Liveness,
        before_writing: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(before_writing)
        self.connection, self.search, self.liveness, self._now = connection, search, liveness, now
        self._changes_before = connection.total_changes

    @property
    def now(self) -> Moment:
        return self._now

    @property
    def changes(self) -> int:
        return self.connection.total_changes - self._changes_before

    def using(self, index: str) -> str:
        return f"INDEXED BY {index}"

    def among(self, parameter: str) -> str:
        return f"IN (SELECT value FROM json_each({parameter}))"

    def array(self, values: Iterable[int | str]) -> str:
        return json.dumps(list(values))

    def start_of(self, column: str, size: str) -> str:
        return f"substr(CAST({column} AS BLOB), 1, {size})"  # on text, it would stop at a NUL

    def lock(self, name: str | None = None) -> None:
        """Takes the write lock, which in SQLite covers the whole store."""
        self.execute("UPDATE rooms SET revision = revision WHERE 0")

    def revision(self, room: str | None = None) -> tuple[int, int]:
        """Returns `data_version`, which other connections move, and this connection's changes."""
        return self.value("PRAGMA data_version"), self.connection.total_changes

    def _execute(self, sql: str, parameters: Mapping[str, object]) -> None:
        self.connection.execute(sql, parameters)

    def _rowcount(self, sql: str, parameters: Mapping[str, object]) -> int:
        return self.connection.execute(sql, parameters).rowcount

    def _rows(self, sql: str, parameters: Mapping[str, object]) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()
