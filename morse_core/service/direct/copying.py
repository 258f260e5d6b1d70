"""Moving from SQLite to PostgreSQL."""

from collections.abc import Callable
from pathlib import Path

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError
from morse_core.store.engines import choice


def migrate(
    source: Path | DatabaseUrl, url: str, on_progress: Callable[[str, int, int], None]
) -> dict[str, int]:
    target = DatabaseUrl(url.strip())
    if not isinstance(source, Path):
        raise InputError("MORSE_DB must name the SQLite store to copy. Unset it for the usual one.")
    if not source.is_file():
        raise InputError(f"There is no store at {source} to copy.")
    choice.check_postgres_is_installed()
    from morse_core.store.engines.postgres import copying

    return copying.copy(source, target, on_progress)
