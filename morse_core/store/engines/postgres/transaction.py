"""Implements `Transaction` on PostgreSQL."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from string import Template
from typing import Any

import psycopg

from morse_core import names
from morse_core.store.engines.postgres import adapters, search
from morse_core.store.transaction import Liveness, Transaction
from morse_core.system.clock import Moment


class PostgresTransaction(Transaction):
    def __init__(
        self,
        connection: psycopg.Connection[Any],
        now: Moment,
        liveness: Liveness,
        before_writing: Callable[[], None] | None,
    ) -> None:
        super().__init__(now, liveness, before_writing)
        self.search, self._changes = search, 0
        self._statements = connection.cursor(row_factory=adapters.named_row)

    @property
    def changes(self) -> int:
        return self._changes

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
            self.rows("SELECT pg_advisory_xact_lock(:key)", key=lock_key(name))

    def revision(self, room: str | None = None) -> tuple[int, ...]:
        sql = "SELECT count(*), CAST(sum(number) AS BIGINT) FROM writes"
        if room is None:
            return tuple(self.rows(sql)[0])
        return tuple(self.rows(f"{sql} WHERE lock = :key", key=lock_key(room))[0])

    def _cursor(self, sql: str, parameters: Mapping[str, object]) -> psycopg.Cursor[Any]:
        numbered, order = _numbered(sql)
        self._statements.execute(numbered, [parameters[name] for name in order])
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self._changes += self._statements.rowcount
        return self._statements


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
