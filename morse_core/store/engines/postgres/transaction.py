"""Implements `Transaction` on PostgreSQL."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from string import Template
from typing import NamedTuple, Self

import psycopg

from morse_core import names
from morse_core.config.settings import DatabaseUrl
from morse_core.store.engines.postgres import leases, schema, search, settings
from morse_core.store.engines.postgres.pipeline import Pipeline, Result
from morse_core.store.transaction import Row, Transaction
from morse_core.system.clock import Clock, Moment, system_clock

_SET_UP = f"SELECT {settings.INDEXED_PLANS}, {settings.EXACT_FLOATS}, {settings.CUT_OFF_IF_FROZEN}"
_SET_UP_AND_LOCK = f"""{_SET_UP}, {settings.SYNCED_COMMIT}, {settings.BRIEF_LOCK_WAITS},
                       {settings.PLANNED_ONCE}, pg_advisory_xact_lock($1)"""


class WouldWrite(Exception):
    """Stops a read that tries to write, so that it is run again under the lock."""


class Owner(NamedTuple):
    """The engine that runs a transaction."""

    url: DatabaseUrl
    clock: Clock
    process: str
    left: set[str]
    """The ids of its sessions that have ended but may still have a row."""


class PostgresTransaction(Transaction):
    """Queues each statement, and makes a round trip only when a result is needed."""

    def __init__(self, statements: Pipeline, owner: Owner) -> None:
        super().__init__()
        self.search, self._statements, self._owner, self._changes = search, statements, owner, 0
        self._clock = statements.send(leases.CLOCK.encode())
        # A process that had no lease at the start may have taken one since.
        live = (lambda: self._at_start["live"], lambda: self.column(leases.LIVE))
        self.liveness = leases.Leases(owner.process, owner.left, live)
        self._uncounted: list[Result] = []
        self._ringing: list[Result] = []
        self._prefetched: dict[str, tuple[Mapping[str, object], Result]] = {}

    @classmethod
    def begin(cls, statements: Pipeline, owner: Owner, lock: int | None) -> Self:
        """Begins a read or, with `lock`, a write, in the round trip of its first query.

        A writer takes its view only once it has the lock, and waits for the lock only briefly.
        """
        if lock is None:
            statements.send(b"BEGIN ISOLATION LEVEL REPEATABLE READ")
            statements.send(_SET_UP.encode())
        else:
            statements.send(b"BEGIN ISOLATION LEVEL READ COMMITTED")
            statements.send(_SET_UP_AND_LOCK.encode(), [lock])
        tx = cls(statements, owner)
        tx._before_writing = _refuse_write if lock is None else None
        return tx

    def nested(self) -> "PostgresTransaction":
        """Begins another write within this one, at a savepoint."""
        self._statements.send(b"SAVEPOINT nested")
        return PostgresTransaction(self._statements, self._owner)

    def undo_nested(self) -> None:
        """Rolls back the latest nested write."""
        with suppress(psycopg.Error):  # that write's own
            self._statements.wait()
        self._statements.send(b"ROLLBACK TO nested")
        self._statements.wait()

    @cached_property
    def now(self) -> Moment:
        in_database = Moment(self._at_start["now"], self._at_start["steady"])
        return in_database if self._owner.clock is system_clock else self._owner.clock()

    @property
    def _at_start(self) -> Row:
        if not self._clock.is_ready:
            self.finish()
        row: Row = self._clock.rows[0]
        return row

    @property
    def changes(self) -> int:
        if self._uncounted:
            self.finish()
        return self._changes

    def has_changed(self, since: int = 0) -> bool:
        return self._changes > since or self.changes > since

    def finish(self) -> None:
        """Runs the statements that are queued, and takes note of their changes and rings."""
        try:
            self._statements.wait()
        finally:
            if self._clock.is_ready:  # a newer format is the cause of any error that followed
                schema.check_format(self._clock.rows[0]["format"], self._owner.url)
        self._changes += sum(result.rowcount for result in self._uncounted)
        self.rings += [row[0] for result in self._ringing for row in result.rows]
        self._uncounted, self._ringing = [], []

    def prefetch(self, sql: str, /, **parameters: object) -> None:
        self._prefetched[sql] = parameters, self._send(sql, parameters)

    def ring_selected(self, sql: str, /, **parameters: object) -> None:
        self._ringing.append(self._send(sql, parameters))

    def using(self, index: str) -> str:
        return ""

    def among(self, parameter: str) -> str:
        return f"= ANY ({parameter})"

    def array(self, values: Iterable[int | str]) -> list[int | str]:
        return list(values)

    def start_of(self, column: str, size: str) -> str:
        return f"left({column}, CAST(2 * {size} AS INTEGER))"  # an escaped character takes two

    def lock(self, name: str | None = None) -> None:
        if self._before_writing:
            self._before_writing()
        if name is not None:
            self._prefetched.clear()
            self.execute("SELECT pg_advisory_xact_lock(:key)", key=lock_key(name))
        self.finish()

    def revision(self, room: str | None = None) -> tuple[int, ...]:
        sql = "SELECT count(*), CAST(sum(number) AS BIGINT) FROM writes"
        if room is None:
            return tuple(self.rows(sql)[0])
        return tuple(self.rows(f"{sql} WHERE lock = :key", key=lock_key(room))[0])

    def _execute(self, sql: str, parameters: Mapping[str, object]) -> None:
        self._send(sql, parameters)

    def _rowcount(self, sql: str, parameters: Mapping[str, object]) -> int:
        return self._result(sql, parameters).rowcount

    def _rows(self, sql: str, parameters: Mapping[str, object]) -> list[Row]:
        return self._result(sql, parameters).rows

    def _result(self, sql: str, parameters: Mapping[str, object]) -> Result:
        prefetched_with, result = self._prefetched.pop(sql, (None, None))
        if result is None or prefetched_with != parameters:
            result = self._send(sql, parameters)
        if not result.is_ready:
            self.finish()
        return result

    def _send(self, sql: str, parameters: Mapping[str, object]) -> Result:
        numbered, order = _numbered(sql)
        result = self._statements.send(numbered, [parameters[name] for name in order])
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self._uncounted.append(result)
            self._prefetched.clear()
        return result


def _refuse_write() -> None:
    raise WouldWrite


def lock_key(name: str) -> int:
    """Returns the number of the advisory lock for a room, or for another named lock."""
    digest = hashlib.blake2b(names.key(name).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


class _Statement(Template):
    delimiter = ":"


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[bytes, list[str]]:
    """Rewrites `:name` parameters as `$1` and so on. Returns the SQL and the names in order."""
    order = (statement := _Statement(sql)).get_identifiers()
    return statement.substitute({name: f"${n}" for n, name in enumerate(order, 1)}).encode(), order
