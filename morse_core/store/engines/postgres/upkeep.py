"""Implements `Upkeep` on PostgreSQL, which has its own tools for most of the work."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError
from morse_core.store.engines.postgres.transaction import lock_key
from morse_core.store.transaction import Transaction


class PostgresUpkeep:
    def __init__(
        self, url: DatabaseUrl, run: Callable[[Callable[[Transaction], Any]], Awaitable[Any]]
    ) -> None:
        self._url, self._run = url, run

    async def damage(self) -> str | None:
        """Reports no damage: checking PostgreSQL's files is a job for `pg_amcheck`."""
        return None

    async def lock_holder(self, room: str) -> str | None:
        sql = """SELECT format('%s (PostgreSQL''s process %s)', application_name, pid)
                 FROM pg_locks JOIN pg_stat_activity USING (pid)
                 WHERE locktype = 'advisory' AND granted AND datname = current_database()
                   AND (CAST(classid AS BIGINT) << 32) + CAST(objid AS BIGINT) = :key"""
        holder: str | None = await self._run(lambda tx: tx.value(sql, key=lock_key(room)))
        return holder and holder.strip()

    async def check_space(self) -> None:
        """Does nothing: PostgreSQL's disk is on its own machine, for its own monitoring."""

    async def back_up(self, target: Path) -> int:
        raise InputError(
            f"{self._url} is in PostgreSQL. Back it up with: "
            'pg_dump --format=custom --file=FILE "$MORSE_DB"'
        )

    async def restore(self, source: Path) -> tuple[int, Path | None]:
        raise InputError(
            f"{self._url} is in PostgreSQL. Stop the servers, and restore what pg_dump wrote into "
            "an empty database with pg_restore."
        )

    async def size(self) -> int:
        return int(await self._run(lambda tx: tx.value("SELECT pg_database_size(current_catalog)")))

    async def free_space(self) -> None:
        """Does nothing, since autovacuum makes the space ready to be used again."""
