"""Implements `Upkeep` on SQLite."""

import asyncio
import errno
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from morse_core import lazy
from morse_core.errors import InputError, StoreError
from morse_core.store.engines.interface import PAUSE_SECONDS
from morse_core.store.engines.sqlite import backups, schema
from morse_core.store.transaction import Transaction
from morse_core.system.clock import Clock

_ROOM_FOR_A_SEND = 256 * 1024  # a short message adds about 100 KB to the log
_MERGE_PAGES = 200
_VACUUM_PAGES = 1000
_WRITE_LOCK_BYTE = 120  # of the -shm file, in SQLite's WAL format


class SqliteUpkeep:
    def __init__(
        self,
        path: Path,
        clock: Clock,
        run: Callable[[Callable[[Transaction], Any]], Awaitable[Any]],
        release_pages: Callable[[int], Awaitable[None]],
    ) -> None:
        self._path, self._clock, self._run, self._release_pages = path, clock, run, release_pages

    async def damage(self) -> str | None:
        found = await self._pragma("integrity_check(1)")
        return None if found == "ok" else str(schema.corrupt(self._path, str(found)))

    async def lock_holder(self, room: str) -> str | None:
        """Names the process that holds the write lock. Only Linux can tell."""
        with suppress(OSError, ValueError, lazy.psutil.Error):
            inode = os.stat(f"{self._path}-shm").st_ino
            for line in Path("/proc/locks").read_text().splitlines():
                *_, mode, pid, file, first, last = line.split()
                is_ours = mode == "WRITE" and file.endswith(f":{inode}") and last != "EOF"
                if is_ours and int(first) <= _WRITE_LOCK_BYTE <= int(last):
                    return f"{lazy.psutil.Process(int(pid)).name()} (pid {pid})"
        return None

    async def check_space(self) -> None:
        await asyncio.to_thread(self._check_space)

    def _check_space(self) -> None:
        """Writes to a scratch file where the log would next grow. That also meets any quota."""
        log = Path(f"{self._path}-wal")
        try:
            with lazy.tempfile.TemporaryFile(dir=self._path.parent) as scratch:
                scratch.seek(log.stat().st_size if log.exists() else 0)
                scratch.write(bytes(_ROOM_FOR_A_SEND))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise StoreError(
                    f"The disk of the store {self._path} is full ({error.strerror}), so mail will "
                    "be refused. Free some space."
                ) from None

    async def back_up(self, target: Path) -> int:
        if not self._path.exists():
            raise InputError(f"There is no store at {self._path} to back up.")
        return await asyncio.to_thread(backups.back_up, self._path, target)

    async def restore(self, source: Path) -> tuple[int, Path | None]:
        return await asyncio.to_thread(backups.restore, self._path, source, self._clock)

    async def size(self) -> int:
        return int(await self._pragma("page_count")) * int(await self._pragma("page_size"))

    async def free_space(self) -> None:
        """Compacts the search index and the file in steps. VACUUM would lock every agent out."""
        pages = -_MERGE_PAGES  # a negative number starts the merging
        while await self._run(partial(_compact_index, pages=pages)):
            pages = _MERGE_PAGES
            await asyncio.sleep(PAUSE_SECONDS)
        for _ in range(0, int(await self._pragma("freelist_count")), _VACUUM_PAGES):
            await self._release_pages(_VACUUM_PAGES)
            await asyncio.sleep(PAUSE_SECONDS)

    async def _pragma(self, name: str) -> int | str:
        found: int | str = await self._run(lambda tx: tx.value(f"PRAGMA {name}"))
        return found


def _compact_index(tx: Transaction, pages: int) -> bool:
    """Drops some deleted words from the search index. Returns whether there is more to do."""
    tx.execute("INSERT INTO search (search, rank) VALUES ('merge', :pages)", pages=pages)
    return tx.changes > 1
