"""Copies a SQLite store into PostgreSQL, for `morse migrate`."""

from collections.abc import Callable
from pathlib import Path

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError
from morse_core.store.engines import choice


def copy_to_postgres(
    source: Path | DatabaseUrl, url: str, on_progress: Callable[[str, int, int], None]
) -> dict[str, int]:
    """Checks both ends, makes the copy, and returns how many rows each table has."""
    target = DatabaseUrl(url.strip())
    if not isinstance(source, Path):
        raise InputError("MORSE_DB must name the SQLite store to copy. Unset it for the usual one.")
    if not source.is_file():
        raise InputError(f"There is no store at {source} to copy.")
    choice.check_postgres_is_installed()
    from morse_core.store.engines.postgres import copying  # noqa: PLC0415 - an optional extra

    return copying.copy(source, target, on_progress)
