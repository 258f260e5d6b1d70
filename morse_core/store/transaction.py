"""What the store's functions are given: one consistent view, one time, and a list to ring."""

import sqlite3
from pathlib import Path
from typing import Any

from morse_core.clock import Moment
from morse_core.store.sqlite import doorbell

Row = sqlite3.Row


class Transaction:
    """Work may be run again after a conflict, so it must change nothing but the store."""

    def __init__(self, connection: sqlite3.Connection, now: Moment, bells: Path) -> None:
        self.connection, self.now, self.bells = connection, now, bells
        self.rings: list[str] = []
        """The sessions to wake once this is on disk."""
        self._changes_before = connection.total_changes
        self._alive: dict[str, bool] = {}

    @property
    def wrote(self) -> bool:
        return self.connection.total_changes != self._changes_before

    def execute(self, sql: str, /, *positional: object, **parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, positional or parameters)

    def rows(self, sql: str, /, *positional: object, **parameters: object) -> list[Row]:
        return self.connection.execute(sql, positional or parameters).fetchall()

    def row(self, sql: str, /, *positional: object, **parameters: object) -> Row | None:
        found = self.connection.execute(sql, positional or parameters).fetchall()
        return found[0] if found else None

    def value(self, sql: str, /, *positional: object, **parameters: object) -> Any:
        row = self.row(sql, *positional, **parameters)
        return row[0] if row else None

    def column(self, sql: str, /, *positional: object, **parameters: object) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, positional or parameters)]

    def is_alive(self, session: Row) -> bool:
        token = session["token"]
        if token not in self._alive:
            self._alive[token] = doorbell.is_alive(
                self.bells, token, session["pid"], session["started"]
            )
        return self._alive[token]
