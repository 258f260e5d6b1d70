"""Refuses a connection pooler that lends one PostgreSQL session to several clients.

Behind such a pooler, `LISTEN` hears nothing, and a prepared statement may be another client's.
"""

from collections.abc import Callable
from typing import Any

import psycopg

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import StoreError

_Connection = psycopg.Connection[Any]


def check(first: _Connection, open_another: Callable[[], _Connection], url: DatabaseUrl) -> None:
    """Raises unless each of two connections keeps a PostgreSQL process to itself."""
    if _process(first) == first.info.backend_pid:  # a pooler makes up the id that it greets with
        return
    with open_another() as second:
        # The order is uneven, so that a pooler which takes its sessions in turn shows too.
        seen = {(one, _process(one)) for one in (first, first, second, first, second, second)}
    if not len(seen) == len({process for _, process in seen}) == 2:
        raise StoreError(
            f"{url} is a pooler in transaction or statement mode, such as PgBouncer with "
            "pool_mode = transaction, through which no agent could be woken. Connect to "
            "PostgreSQL directly, or set pool_mode = session."
        )


def _process(connection: _Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])
