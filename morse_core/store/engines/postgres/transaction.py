"""Implements `Transaction` on PostgreSQL."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from string import Template

from morse_core import names
from morse_core.store.engines.postgres import search
from morse_core.store.engines.postgres.pipeline import Pipeline, Result
from morse_core.store.transaction import Liveness, Row, Transaction
from morse_core.system.clock import Moment


class PostgresTransaction(Transaction):
    """Queues each statement, and makes a round trip only when a result is needed."""

    def __init__(
        self,
        statements: Pipeline,
        now: Moment,
        liveness: Liveness,
        before_writing: Callable[[], None] | None,
    ) -> None:
        super().__init__(now, liveness, before_writing)
        self.search, self._statements, self._changes = search, statements, 0
        self._uncounted: list[Result] = []
        self._ringing: list[Result] = []
        self._prefetched: dict[str, tuple[Mapping[str, object], Result]] = {}

    @property
    def changes(self) -> int:
        if self._uncounted:
            self.finish()
        return self._changes

    def has_changed(self, since: int = 0) -> bool:
        return self._changes > since or self.changes > since

    def finish(self) -> None:
        """Runs the statements that are queued, and takes note of their changes and rings."""
        self._statements.wait()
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
            self.rows("SELECT pg_advisory_xact_lock(:key)", key=lock_key(name))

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
