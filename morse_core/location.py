"""Which room a folder belongs to. Reads git's files directly: running git costs milliseconds."""

import os
from pathlib import Path
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError


class Location(NamedTuple):
    name: str
    origin: bytes | None = None
    """The repository or folder that gave the name. It tells same-named folders apart."""


def locate(room: str | None, folder: Path | None = None) -> Location:
    if room is not None:
        return Location(names.room_name(room))
    try:
        folder = (folder or Path.cwd()).resolve()
        root = repository_root(folder)
        origin = _main_checkout(root) if root else folder
    except OSError as error:
        raise InputError(
            f"Cannot tell the room from the current folder ({error.strerror}). Pass --room."
        ) from error
    return Location(_as_room_name(origin.name.removesuffix(".git")), os.fsencode(origin))


def repository_root(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`."""
    for up in (folder, *folder.parents):
        if os.path.isfile(up / ".git") or os.path.exists(up / ".git" / "HEAD"):
            return up
    return None


def _main_checkout(root: Path) -> Path:
    """Follows a linked worktree back to the repository that it came from."""
    pointer = root / ".git"
    if not pointer.is_file():
        return root
    private = root / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()
    common = private / "commondir"
    if not common.is_file():
        return root
    shared = (private / os.fsdecode(common.read_bytes()).strip()).resolve()
    return shared.parent if shared.name.startswith(".") else shared


def _as_room_name(folder_name: str) -> str:
    name = "".join(c if names.is_name_character(c) else "-" for c in folder_name)
    name = name[: limits.NAME_CHARS].strip("-")
    return name if any(map(str.isalnum, name)) else "room"
