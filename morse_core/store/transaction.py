"""What the store's functions are given: one consistent view and one reading of the clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from morse_core.system.clock import Moment

_READS = ("SELECT", "WITH", "PRAGMA", "SET")
_FIRST_BATCH, _LARGEST_BATCH = 16, 1024

Scan = tuple[str, str, str]
"""Gives message ids in order: a FROM clause with `m`, the id's column and a condition."""


class Row(Protocol):
    """Its values by position or by name."""

    def __getitem__(self, key: int | str | slice, /) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...


class Liveness(Protocol):
    """What is known of sessions from outside their table."""

    @property
    def boot(self) -> str | None:
        """Changes when commits that were not synced may have been lost. `None` if all are."""

    def is_alive(self, session_id: str, pid: int, started: float) -> bool: ...

    def has_left(self, session_id: str) -> bool:
        """Whether it ended cleanly, but could not write that down."""


class SearchIndex(Protocol):
    """Each engine's `search` module. `text` is from `words.words`."""

    def add(self, tx: "Transaction", message_id: int, room_id: int, text: str) -> None: ...

    def remove(self, tx: "Transaction", message_id: int, room_id: int, text: str) -> None: ...

    def scan(
        self, tx: "Transaction", room_id: int, phrases: list[str], completions: list[str] | None
    ) -> tuple[Scan, dict[str, object]]:
        """With its parameters. It finds the room's messages that hold every phrase.

        With `completions`, the last phrase may stop short of a word's end, or be one of those.
        """


class Transaction(ABC):
    """Work may be rolled back and run again, so it must change nothing but the store.

    It lists what should happen outside, and that is done after the commit. Parameters are written
    `:name`. The abstract methods give the few pieces of SQL on which the engines differ.
    """

    search: SearchIndex

    def __init__(
        self, now: Moment, liveness: Liveness, before_writing: Callable[[], None] | None = None
    ) -> None:
        self.now, self.liveness, self._before_writing = now, liveness, before_writing
        self.rings: list[str] = []
        """The ids of the sessions to wake."""
        self.ended: list[str] = []
        """The ids of the sessions that were ended, whose files may be removed."""
        self.markers: dict[tuple[str, str], bool] = {}
        """By room and name: whether that agent's tool hooks have something to do."""
        self.filed = 0
        """How many characters of new mail it adds."""
        self.needs_sync = False
        """It must survive a power cut, even if its caller took it for bookkeeping."""

    @property
    @abstractmethod
    def changes(self) -> int:
        """How many rows it has written."""

    @abstractmethod
    def using(self, index: str) -> str:
        """Follows a table's name, to say which index the query was written for."""

    @abstractmethod
    def among(self, parameter: str) -> str:
        """Follows a column, to test it against a parameter that `array` made."""

    @abstractmethod
    def array(self, values: Iterable[int | str]) -> object: ...

    @abstractmethod
    def start_of(self, column: str, size: str) -> str:
        """At least the first `size` bytes of a text, as text or as bytes."""

    @abstractmethod
    def lock(self, name: str | None = None) -> None:
        """Takes the room's write lock, and that of another room or thing. It changes no row."""

    @abstractmethod
    def revision(self, room: str | None = None) -> tuple[int, ...]:
        """Stays the same for as long as nothing is written: at all, or under a room's lock."""

    @abstractmethod
    def _cursor(self, sql: str, parameters: Mapping[str, object]) -> Cursor: ...

    def execute(self, sql: str, /, **parameters: object) -> int:
        """Returns how many rows it changed."""
        return self._run(sql, parameters).rowcount

    def rows(self, sql: str, /, **parameters: object) -> list[Row]:
        return self._run(sql, parameters).fetchall()

    def row(self, sql: str, /, **parameters: object) -> Row | None:
        found = self._run(sql, parameters).fetchall()
        return found[0] if found else None

    def value(self, sql: str, /, **parameters: object) -> Any:
        found = self._run(sql, parameters).fetchall()
        return found[0][0] if found else None

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [row[0] for row in self._run(sql, parameters).fetchall()]

    def batches(self, sql: str, /, after: int | str = 0, **parameters: object) -> Iterator[Row]:
        """For a caller that may stop early. `sql` orders by its first column, from `:after` on."""
        size = _FIRST_BATCH
        while True:
            yield from (rows := self.rows(f"{sql} LIMIT {size}", after=after, **parameters))
            if len(rows) < size:
                return
            after, size = rows[-1][0], min(size * 4, _LARGEST_BATCH)

    def is_alive(self, session: Row) -> bool:
        return self.liveness.is_alive(session["session_id"], session["pid"], session["started"])

    def _run(self, sql: str, parameters: Mapping[str, object]) -> Cursor:
        if self._before_writing and not sql.startswith(_READS):
            self._before_writing()
            self._before_writing = None
        return self._cursor(sql, parameters)
