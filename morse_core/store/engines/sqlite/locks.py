"""Who holds the store's write lock. Only Linux says."""

import os
from contextlib import suppress
from pathlib import Path

_WRITE_LOCK_BYTE = 120  # of the -shm file, in SQLite's WAL format


def holder(store: Path) -> str | None:
    import psutil  # slow to import, and needed only now

    with suppress(OSError, ValueError, psutil.Error):
        inode = os.stat(f"{store}-shm").st_ino
        for line in Path("/proc/locks").read_text().splitlines():
            *_, mode, pid, file, first, last = line.split()
            is_ours = mode == "WRITE" and file.endswith(f":{inode}") and last != "EOF"
            if is_ours and int(first) <= _WRITE_LOCK_BYTE <= int(last):
                return f"{psutil.Process(int(pid)).name()} (pid {pid})"
    return None
