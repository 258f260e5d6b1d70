"""Turns paths into the form that the repository uses, whatever the worktree, link or spelling."""

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core.config import location
from morse_core.errors import InputError
from morse_core.git.program import Git
from morse_core.git.repository import current_branch
from morse_core.text import storable
from morse_core.types.agents import Profile


class Place(NamedTuple):
    """Where a file is in a repository."""

    worktree: str
    branch: str
    """Empty if no branch is checked out."""
    path: str
    """Relative to the top of the worktree. The top itself is `.`."""


def place_of(
    given: str, *, project: Path | None = None, folder: Path | None = None
) -> Place | None:
    """Returns where a path is in the repository of `project`, or `None` if it is outside.

    A relative path starts at `folder`. `project` and `folder` default to the current folder. If
    `project` is in no repository, it is treated as the top of one.
    """
    with suppress(InputError, OSError, ValueError):
        project = Path(os.path.realpath(project or Path.cwd()))
        real = Path(os.path.realpath((folder or Path.cwd()) / os.path.expanduser(given)))
        found = location.checkout(real)
        if found and location.locate(None, real).origin == location.locate(None, project).origin:
            path = storable(real.relative_to(found.top))
            return Place(storable(found.top), _branch(found), path)
        if location.checkout(project) is None:
            return Place(storable(project), "", storable(real.relative_to(project)))
    return None


def places_of(given: str, *, project: Path, folder: Path) -> list[Place]:
    """Returns where a path leads, and then its own place through each link that it passes.

    A task may hold the link, and not the file that the link leads to.
    """
    real = place_of(given, project=project, folder=folder)
    found, spelled = [real] if real else [], folder / os.path.expanduser(given)
    for link in filter(os.path.islink, (spelled, *spelled.parents)):
        rest = spelled.relative_to(link.parent)
        parent = place_of(str(link.parent), project=project)
        if parent and ".." not in rest.parts and parent.worktree == (real or parent).worktree:
            found.append(parent._replace(path=storable(parent.path / rest)))
    return list(dict.fromkeys(found))


def link_targets(patterns: Sequence[str], folder: Path | None) -> list[str]:
    """Returns a pattern for the other end of each pattern that starts with a link's path."""
    found = []
    if patterns and (here := place_of(".", project=folder, folder=folder)):
        for pattern in patterns:
            sign, slash = "!" * pattern.startswith("!"), "/" * pattern.endswith("/")
            path = posixpath.normpath(pattern.removeprefix("!").lstrip("/"))
            real = place_of(f"{here.worktree}/{path}", project=folder)
            if real and real.worktree == here.worktree and real.path not in (path, "."):
                found.append(f"{sign}/{real.path}{slash}")
    return [pattern for pattern in dict.fromkeys(found) if pattern not in patterns]


def with_worktree(profile: Profile, folder: Path | None = None) -> Profile:
    """Returns the profile with the current folder's worktree and branch, if it has them."""
    with suppress(InputError, OSError):
        if found := location.checkout(folder or Path.cwd()):
            return profile._replace(worktree=storable(found.top), branch=_branch(found))
    return profile


def as_pattern(given: str) -> str:
    """Turns a full path into the repository into a pattern. Other text is returned as it is."""
    place = place_of(given) if given.startswith(("/", "~/")) else None
    return f"/{place.path}" if place else given


def _branch(found: location.Checkout) -> str:
    """Returns a work tree's branch, or an empty string. It starts git only for a reftable."""
    branch = found.branch
    if branch is None and location.has_reftable(found.top):
        with suppress(InputError):
            branch = current_branch(Git(found.top, os.environ))
    return storable(branch or "")
