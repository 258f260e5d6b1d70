"""Paths as the repository sees them, whatever the worktree, link or spelling."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core.config import location
from morse_core.errors import InputError
from morse_core.types.agents import Profile


class Place(NamedTuple):
    worktree: str
    branch: str
    """Empty if there is none."""
    path: str
    """From the top of the worktree, which itself is `.`."""


def place_of(
    given: str, *, project: Path | None = None, folder: Path | None = None
) -> Place | None:
    """`None` for a path outside the repository of `project`. A relative one starts at `folder`.

    Both default to the current folder. With no repository, `project` stands for one.
    """
    with suppress(InputError, OSError, ValueError):
        project = Path(os.path.realpath(project or Path.cwd()))
        real = Path(os.path.realpath((folder or Path.cwd()) / os.path.expanduser(given)))
        found = location.checkout(real)
        if found and location.locate(None, real).origin == location.locate(None, project).origin:
            path = _storable(real.relative_to(found.top))
            return Place(_storable(found.top), _storable(found.branch or ""), path)
        if location.checkout(project) is None:
            return Place(_storable(project), "", _storable(real.relative_to(project)))
    return None


def with_worktree(profile: Profile) -> Profile:
    """With the worktree and branch of the current folder, if it is in a repository."""
    with suppress(InputError, OSError):
        if found := location.checkout(Path.cwd()):
            return profile._replace(
                worktree=_storable(found.top), branch=_storable(found.branch or "")
            )
    return profile


def as_pattern(given: str) -> str:
    """A full path into the repository becomes a pattern from its root. Any other is one already."""
    place = place_of(given) if given.startswith(("/", "~/")) else None
    return f"/{place.path}" if place else given


def _storable(name: str | Path) -> str:
    """A file's name need not be UTF-8, but what the store holds must."""
    return os.fsencode(name).decode(errors="backslashreplace")
