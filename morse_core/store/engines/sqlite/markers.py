"""Keeps the marker files, which tell a hook's shell command whether to start morse at all.

A marker that is left over costs one needless start. A marker must never be missing while there is
work, so it is changed only under the write lock, and made before the commit.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from morse_core import lazy, names


def path_for(store: Path, room: str, name: str) -> Path:
    digest = lazy.hashlib.sha256(f"{names.key(room)}/{names.key(name)}".encode()).hexdigest()
    return store.with_name(f"{store.name}-markers") / digest[:32]


def update(
    store: Path, wanted: Mapping[tuple[str, str], bool], take_write_lock: Callable[[], None]
) -> None:
    for (room, name), should_exist in wanted.items():
        path = path_for(store, room, name)
        if should_exist != path.exists():
            take_write_lock()
            if should_exist:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                path.touch(mode=0o600)
            else:
                path.unlink(missing_ok=True)
