"""The transaction that the store's functions are given: one view, and one reading of the clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from morse_core.system.clock import Moment

_READS = ("SELECT", "WITH", "PRAGMA", "SET")
_FIRST_BATCH, _LARGEST_BATCH = 16, 1024

Scan = tuple[str, str, str]
"""A way to list message ids in order: a FROM clause that has `m`, the id column and a condition."""


class Row(Protocol):
    """A row of a result, whose values can be read by position or by column name."""

    def __getitem__(self, key: int | str | slice, /) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...


class Liveness(Protocol):
    """Tells whether sessions are alive, which their table alone cannot show."""

    @property
    def boot(self) -> str | None:
        """An id that changes when unsynced commits may be lost, or `None` if all are synced."""

    def is_alive(self, session_id: str, pid: int, started: float) -> bool: ...

    def has_left(self, session_id: str) -> bool:
        """Returns whether the session ended cleanly but could not record that in the store."""


class SearchIndex(Protocol):
    """The full-text index, which each engine's `search` module implements.

    `text` is always the result of `words.words`.
    """

    def add(self, tx: "Transaction", message_id: int, room_id: int, text: str) -> None: ...

    def remove(self, tx: "Transaction", message_id: int, room_id: int, text: str) -> None: ...

    def scan(
        self, tx: "Transaction", room_id: int, phrases: list[str], completions: list[str] | None
    ) -> tuple[Scan, dict[str, object]]:
        """Returns a scan for the room's messages that hold every phrase, and its parameters.

        With `completions`, the last phrase may stop short of a word's end, or be any of them.
        """


class Transaction(ABC):
    """A transaction on either engine.

    Work may be rolled back and run again, so it must change nothing but the store. It notes what
    should happen outside (`rings`, `ended`, `markers`), and the engine does that when it commits.

    Parameters are written `:name`. The abstract methods give the SQL on which the engines differ.
    """

    search: SearchIndex
    liveness: Liveness

    def __init__(self, before_writing: Callable[[], None] | None = None) -> None:
        self._before_writing = before_writing
        self.rings: list[str] = []
        """The ids of the sessions to wake."""
        self.ended: list[str] = []
        """The ids of the sessions that were ended, whose files may be removed."""
        self.markers: dict[tuple[str, str], bool] = {}
        """By room and name: whether that agent's tool hooks have something to do."""
        self.filed = 0
        """How many characters of new mail the transaction adds."""
        self.needs_sync = False
        """Whether the commit must survive a power cut, even if the caller did not ask for that."""

    @property
    @abstractmethod
    def now(self) -> Moment:
        """The time, which is read once, after the view is fixed."""

    @property
    @abstractmethod
    def changes(self) -> int:
        """How many rows the transaction has written."""

    @abstractmethod
    def using(self, index: str) -> str:
        """Returns the SQL, to follow a table's name, that says which index the query needs."""

    @abstractmethod
    def among(self, parameter: str) -> str:
        """Returns the SQL, to follow a column, that tests whether it is in an `array` parameter."""

    @abstractmethod
    def array(self, values: Iterable[int | str]) -> object:
        """Returns the values as one parameter, for use with `among`."""

    @abstractmethod
    def start_of(self, column: str, size: str) -> str:
        """Returns the SQL for at least the first `size` bytes of a column, as text or bytes."""

    @abstractmethod
    def lock(self, name: str | None = None) -> None:
        """Takes the room's write lock, and also the lock called `name`. It changes no row."""

    @abstractmethod
    def revision(self, room: str | None = None) -> tuple[int, ...]:
        """Returns a value that changes with any write to the room or, with no room, the store."""

    @abstractmethod
    def _execute(self, sql: str, parameters: Mapping[str, object]) -> None: ...

    @abstractmethod
    def _rowcount(self, sql: str, parameters: Mapping[str, object]) -> int: ...

    @abstractmethod
    def _rows(self, sql: str, parameters: Mapping[str, object]) -> list[Row]: ...

    def has_changed(self, since: int = 0) -> bool:
        """Returns whether `changes` is above `since`, which an engine may know without waiting."""
        return self.changes > since

    def prefetch(self, sql: str, /, **parameters: object) -> None:  # noqa: B027 - only a hint
        """Says that a query is about to be run, so that it can share the next round trip.

        It never changes a result: after a write, the query is run afresh.
        """

    def ring_selected(self, sql: str, /, **parameters: object) -> None:
        """Adds the session ids that a query selects to `rings`, by the time of the commit."""
        self.rings += self.column(sql, **parameters)

    def execute(self, sql: str, /, **parameters: object) -> None:
        """Runs a statement without waiting for it, so its error may be raised by a later one."""
        self._announce(sql)
        self._execute(sql, parameters)

    def rowcount(self, sql: str, /, **parameters: object) -> int:
        """Runs a statement, and returns how many rows it changed."""
        self._announce(sql)
        return self._rowcount(sql, parameters)

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        self._announce(sql)
        return self._rows(sql, parameters)

    def row(self, sql: str, /, **parameters: object) -> Row | None:
        found = self.rows(sql, **parameters)
        return found[0] if found else None

    def value(self, sql: str, /, **parameters: object) -> Any:
        found = self.rows(sql, **parameters)
        return found[0][0] if found else None

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, **parameters)]

    def batches(self, sql: str, /, after: int | str = 0, **parameters: object) -> Iterator[Row]:
        """Yields a query's rows, fetched in growing batches, for a caller that may stop early.

        `sql` must order by its first column, and take only rows where that is above `:after`.
        """
        size = _FIRST_BATCH
        while True:
            yield from (rows := self.rows(f"{sql} LIMIT {size}", after=after, **parameters))
            if len(rows) < size:
                return
            after, size = rows[-1][0], min(size * 4, _LARGEST_BATCH)

    def is_alive(self, session: Row) -> bool:
        return self.liveness.is_alive(session["session_id"], session["pid"], session["started"])

    def _announce(self, sql: str) -> None:
        """Calls `before_writing` ahead of the first statement that writes."""
        if self._before_writing and not sql.startswith(_READS):
            self._before_writing()
            self._before_writing = None
