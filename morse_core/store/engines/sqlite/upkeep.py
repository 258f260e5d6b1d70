"""`Upkeep`, on SQLite."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from morse_core.errors import InputError
from morse_core.store.engines.interface import PAUSE_SECONDS
from morse_core.store.engines.sqlite import backups, locks, schema
from morse_core.store.transaction import Transaction

if TYPE_CHECKING:
    from morse_core.store.engines.sqlite.database import Database

_MERGE_PAGES = 200
_VACUUM_PAGES = 1000


class SqliteUpkeep:
    def __init__(self, database: "Database") -> None:
        self._database, self._path = database, database.path

    async def damage(self) -> str | None:
        found = await self._pragma("integrity_check(1)")
        return None if found == "ok" else str(schema.corrupt(self._path, str(found)))

    async def lock_holder(self, room: str) -> str | None:
        return locks.holder(self._path)

    async def back_up(self, target: Path) -> int:
        if not self._path.exists():
            raise InputError(f"There is no store at {self._path} to back up.")
        return await asyncio.to_thread(backups.back_up, self._path, target)

    async def restore(self, source: Path) -> tuple[int, Path | None]:
        return await asyncio.to_thread(backups.restore, self._path, source, self._database.clock)

    async def size(self) -> int:
        return int(await self._pragma("page_count")) * int(await self._pragma("page_size"))

    async def free_space(self) -> None:
        """In steps, since VACUUM would lock every agent out."""
        pages = -_MERGE_PAGES  # a negative number starts the merging
        while await self._database.run(partial(_compact_index, pages=pages)):
            pages = _MERGE_PAGES
            await asyncio.sleep(PAUSE_SECONDS)
        for _ in range(0, int(await self._pragma("freelist_count")), _VACUUM_PAGES):
            await self._database.release_pages(_VACUUM_PAGES)
            await asyncio.sleep(PAUSE_SECONDS)

    async def _pragma(self, name: str) -> int | str:
        found: int | str = await self._database.run(lambda tx: tx.value(f"PRAGMA {name}"))
        return found


def _compact_index(tx: Transaction, pages: int) -> bool:
    """One step of dropping deleted words from the search index. Returns whether there is more."""
    tx.execute("INSERT INTO search (search, rank) VALUES ('merge', :pages)", pages=pages)
    return tx.changes > 1
