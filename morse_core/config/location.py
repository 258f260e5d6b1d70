"""Finds the room that a folder belongs to.

It reads git's files directly, because running git costs milliseconds.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError

FLEET_FILE = ".morse/fleet.toml"
WORKTREES = ".morse/worktrees"

_SUBMODULE_PATH = r'(?im)^\s*path\s*=\s*"?(.*?)/?"?\s*$'


class Location(NamedTuple):
    """A room's name, and the folder that the name came from."""

    name: str
    origin: bytes | None = None
    """The repository or folder that gave the name, which tells same-named folders apart."""
    former_origin: bytes | None = None
    """The origin as earlier versions worked it out. A room still tied to it is the same room."""


class Checkout(NamedTuple):
    """A git work tree."""

    top: Path
    """The top of the work tree. A submodule counts as part of its superproject's."""
    branch: str | None
    """`None` if HEAD is detached, or is kept in a reftable."""
    main: Path | None
    """The repository's main checkout. A bare one has none, and a separate git folder hides it."""


def locate(room: str | None, folder: Path | None = None) -> Location:
    """Returns the location of the room with this name or, with no name, of the folder's room."""
    if room is not None:
        return Location(names.room_name(room))
    try:
        folder = _real_path(folder or Path.cwd())
        top = _work_tree_top(folder) or next(
            filter(_is_git_folder, (folder, *folder.parents)), folder
        )
        origin = _origin(top)
        named = _folder_to_name_after(top, origin)
    except OSError as error:
        raise InputError(
            f"Cannot tell the room from the current folder ({error.strerror}). Pass --room."
        ) from error
    former = None if named == origin else os.fsencode(named)
    return Location(_as_room_name(named.name.removesuffix(".git")), os.fsencode(origin), former)


def checkout(folder: Path) -> Checkout | None:
    """Returns the work tree that holds `folder`, with links resolved, or `None`."""
    try:
        top = _work_tree_top(_real_path(folder))
        if top is None:
            return None
        private, origin = _git_folder(top), _origin(top)
        head = _read_or_empty(private / "HEAD")
        branch = head.removeprefix("ref: refs/heads/")
        main = origin if _is_work_tree(origin) else top if private == origin else None
    except OSError as error:
        raise InputError(f"Cannot read {error.filename} ({error.strerror}).") from error
    return Checkout(top, None if branch in (head, ".invalid") else branch, main)


def has_reftable(top: Path) -> bool:
    """Returns whether a work tree's repository keeps its refs where only git can read them."""
    return os.path.isdir(_common_git_folder(_git_folder(top)) / "reftable")


def repository_root(folder: Path) -> Path | None:
    """Returns the top of the nearest work tree that holds `folder`, even a submodule's."""
    return next(filter(_is_work_tree, (folder, *folder.parents)), None)


def fleet_root(folder: Path) -> Path:
    """Returns the folder whose fleet file applies here, usually the repository's root.

    A linked worktree uses the main checkout's file, unless the person made the worktree and it has
    a file of its own. An agent's worktree is known by its path, since the agent can rewrite `.git`.
    """
    folder = _real_path(folder)
    for place in reversed((folder, *folder.parents)):
        if place.match(WORKTREES) and _is_work_tree(place.parents[1]):
            return place.parents[1]
    tree = checkout(folder)
    if tree is None:
        return folder
    has_own = (tree.top / FLEET_FILE).exists()
    return (
        tree.main if tree.main and (tree.main / FLEET_FILE).exists() and not has_own else tree.top
    )


def own_worktree(folder: Path, agent: str) -> Path | None:
    """Returns the top of the worktree that morse makes for the agent, if `folder` is inside it."""
    folder = _real_path(folder)
    # The outermost counts, since an agent could build a look-alike inside its own.
    places = (
        place for place in reversed((folder, *folder.parents)) if place.parent.match(WORKTREES)
    )
    return next((place for place in places if names.key(place.name) == names.key(agent)), None)


def git_folders(top: Path) -> tuple[Path, Path] | None:
    """Returns a work tree's own git folder and the repository's shared one, or `None`."""
    if not _is_work_tree(top):
        return None
    private = _git_folder(top)
    return private, _common_git_folder(private)


def _work_tree_top(folder: Path) -> Path | None:
    """Returns the top of the folder's work tree, or of its superproject if it is in a submodule."""
    top = repository_root(folder)
    outer = top and top != top.parent and repository_root(top.parent)
    if top and outer:
        listed = re.findall(_SUBMODULE_PATH, _read_or_empty(outer / ".gitmodules"))
        if top.relative_to(outer).as_posix() in listed:
            return _work_tree_top(outer)
    return top


def _origin(top: Path) -> Path:
    """Returns the path that all checkouts of a repository have in common.

    That is the folder that holds the git folder or, if the git folder stands alone, the git folder.
    """
    shared = _common_git_folder(_git_folder(top))
    if not os.path.exists(shared / "HEAD"):  # no repository, or one that has been moved away
        return top
    # A submodule's git folder is kept in its superproject's, under `modules`.
    for up in reversed(shared.parents):
        if up.name == "modules" and os.path.isfile(up.parent / "HEAD"):
            shared = _common_git_folder(up.parent)
            break
    holder = shared.parent
    if shared.name not in (".git", ".bare") and _git_folder(holder) != shared:
        return shared
    outer = _work_tree_top(holder) if holder != top and _is_work_tree(holder) else holder
    return _origin(outer) if outer and outer not in (holder, top) else holder


def _folder_to_name_after(top: Path, origin: Path) -> Path:
    """Returns the folder that the room is named after, which is usually the origin.

    A git folder that is kept apart, or hidden, has a less telling name than its work tree.
    """
    if _is_work_tree(top) and _is_git_folder(origin):
        if _git_folder(top) == origin:
            return top
        if origin.name.startswith("."):
            return origin.parent
    return origin


def _git_folder(top: Path) -> Path:
    if not _is_work_tree(top):
        return top
    pointer = _read_or_empty(top / ".git").removeprefix("gitdir:").strip()
    return _real_path(top / (pointer or ".git"))


def _common_git_folder(private: Path) -> Path:
    """Returns the repository's own git folder, given that of any of its worktrees."""
    return _real_path(private / _read_or_empty(private / "commondir"))


def _is_work_tree(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD")


def _is_git_folder(folder: Path) -> bool:
    return all(os.path.exists(folder / part) for part in ("HEAD", "objects", "refs"))


def _read_or_empty(file: Path) -> str:
    """Returns the file's text, stripped, or an empty string if there is no such file."""
    data = file.read_bytes() if os.path.isfile(file) else b""
    return os.fsdecode(data.partition(b"\0")[0]).strip()


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _as_room_name(folder_name: str) -> str:
    name = "".join(c if names.is_name_character(c) else "-" for c in folder_name)
    name = name[: limits.NAME_CHARS].strip("-")
    return name if any(map(str.isalnum, name)) else "room"
