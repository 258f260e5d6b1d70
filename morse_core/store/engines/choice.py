"""Picks the engine for a store: SQLite for a file, and PostgreSQL for a URL."""

from importlib.util import find_spec
from pathlib import Path

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError
from morse_core.store.engines.interface import Engine, ProgressCallback
from morse_core.store.engines.sqlite.database import Database
from morse_core.system.clock import Clock


def for_store(
    store: Path | DatabaseUrl, clock: Clock, on_upgrade: ProgressCallback | None
) -> Engine:
    """Returns an engine for the store. It connects on first use."""
    if isinstance(store, Path):
        return Database(store, clock, on_upgrade)
    check_postgres_is_installed()
    # psycopg is an optional extra, and slow to import.
    from morse_core.store.engines.postgres.database import PostgresDatabase  # noqa: PLC0415

    return PostgresDatabase(store, clock)


def check_postgres_is_installed() -> None:
    """Raises an error that says what to install, if the `postgres` extra is missing."""
    if find_spec("psycopg") is None:
        raise InputError(
            "PostgreSQL needs morse's `postgres` extra. Install morse again as "
            "morse-room[postgres]; from a clone, that is: pip install '.[postgres]'"
        )
