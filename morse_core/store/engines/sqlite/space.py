"""Keeps mail from filling the disk. Reading and pruning, which are the remedy, also need room."""

import os
from pathlib import Path

from morse_core.errors import StoreError

_RESERVE_BYTES = 8 * 1024 * 1024
_BYTES_A_CHARACTER = 4
"""A character is written four times: as text and in the index, to the log and to the store."""


def wal_size(store: Path) -> int:
    try:
        return os.stat(f"{store}-wal").st_size
    except OSError:
        return 0


def check(store: Path, characters: int) -> None:
    """Raises if filing this many characters would leave the disk nearly full."""
    disk = os.statvfs(store)
    free, total = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
    reserve = min(_RESERVE_BYTES, total // 3) + characters * _BYTES_A_CHARACTER
    # The log has yet to be copied into the store. Some file systems give no size at all.
    if total and free < reserve + wal_size(store):
        raise StoreError(
            f"The disk of the store {store} is nearly full, so nothing was sent. "
            "Run `morse prune` or `morse reset`, or free some space."
        )
