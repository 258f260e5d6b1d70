"""Remembers which servers' addresses lead to one store, as those on one PostgreSQL database do.

A machine files its fleet and its agents' conversations under the store's place. If each address
had its own, `down` through one server would miss the agents that `up` started through another.
So a store keeps the place of the first address by which this machine reached it.

Each record is a symbolic link, because one is made whole or not at all, and by only one process.
"""

import os
from contextlib import suppress
from pathlib import Path

from morse_core.config.settings import make_private_folder
from morse_core.service.credentials import digest


def place(home: Path, url: str) -> Path:
    """Returns the path that stands for the store at this address."""
    own = _entry(home, url)
    with suppress(OSError):
        return own.with_name(os.readlink(own))
    return own


def remember(home: Path, url: str, store_id: str) -> None:
    """Records that this address leads to the store with this id."""
    own, store = _entry(home, url), _entry(home, f"store {store_id}")
    with suppress(OSError):  # a sandbox may forbid it, and the address then keeps its own place
        make_private_folder(own.parent)
        with suppress(FileExistsError):
            store.symlink_to(own.name)
        if (first := os.readlink(store)) != place(home, url).name:
            own.unlink(missing_ok=True)  # it led to another store before
            own.symlink_to(first)


def _entry(home: Path, key: str) -> Path:
    return home / "servers" / digest(key)[:16]
