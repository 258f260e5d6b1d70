"""What the store's functions are given: one consistent view and one reading of the clock."""

import sqlite3
from typing import Any, Protocol

from morse_core.clock import Moment

Row = sqlite3.Row


class Liveness(Protocol):
    """What is known of sessions from outside the store."""

    def is_alive(self, token: str, pid: int, started: float) -> bool: ...

    def has_left(self, token: str) -> bool:
        """Whether it ended cleanly, but could not write that down."""


class Transaction:
    """Work may be rolled back and run again, so it must change nothing but the store.

    It lists what should happen outside, and that is done after the commit.
    """

    def __init__(self, connection: sqlite3.Connection, now: Moment, liveness: Liveness) -> None:
        self.connection, self.now, self.liveness = connection, now, liveness
        self.rings: list[str] = []
        """The tokens of the sessions to wake."""
        self.ended: list[str] = []
        """The tokens of the sessions that were ended, whose files may be removed."""
        self.markers: dict[tuple[str, str], bool] = {}
        """By room and name: whether that agent's tool hooks have something to do."""
        self.filed = 0
        """How many characters of new mail it adds."""
        self._changes_before = connection.total_changes

    @property
    def wrote(self) -> bool:
        return self.connection.total_changes != self._changes_before

    def execute(self, sql: str, /, **parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, /, **parameters: object) -> Row | None:
        found = self.connection.execute(sql, parameters).fetchall()
        return found[0] if found else None

    def value(self, sql: str, /, **parameters: object) -> Any:
        found = self.connection.execute(sql, parameters).fetchall()
        return found[0][0] if found else None

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, parameters)]

    def is_alive(self, session: Row) -> bool:
        return self.liveness.is_alive(session["token"], session["pid"], session["started"])
