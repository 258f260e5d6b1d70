"""Checks submodules out in a worktree, and tells which of them the agent has moved.

Git is always given a submodule's git folder, which lies inside the worktree's own. The `.git` file
in the submodule is the agent's to rewrite.
"""

import os
from pathlib import Path
from typing import NamedTuple

from morse_core.git.program import Git
from morse_core.git.repository import locked
from morse_core.git.worktrees import Worktree

_FROM_A_FOLDER = ("-c", "protocol.file.allow=always")


class Submodule(NamedTuple):
    name: str
    path: str
    pointer: str
    """The commit that the worktree's index has for it."""
    git: Git

    def head(self) -> str | None:
        """Returns the commit that is checked out, or `None` if the submodule is not there."""
        if not os.path.lexists(self.git.folder / ".git"):
            return None
        return (
            self.git.attempt("rev-parse", "--verify", "-q", "HEAD").stdout.decode().strip() or None
        )


def declared(worktree: Worktree) -> list[Submodule]:
    if not (worktree.path / ".gitmodules").is_file():
        return []
    words = ("config", "--file", ".gitmodules", "--no-includes", "-z", "--get-regexp")
    entries = os.fsdecode(worktree.git.attempt(*words, r"^submodule\..*\.path$").stdout).split("\0")
    named = {
        path: key[len("submodule.") : -len(".path")]
        for key, _, path in (e.partition("\n") for e in entries[:-1])
    }
    found = []
    for entry in worktree.git.fields("ls-files", "--stage", "-z") if named else ():
        details, _, path = entry.partition("\t")
        mode, pointer, _ = details.split()
        if mode == "160000" and path in named:
            folder, private = worktree.path / path, worktree.private / "modules" / named[path]
            if ".." not in private.parts and os.path.realpath(folder) == str(folder):
                git = worktree.git._replace(folder=folder).with_variables(
                    GIT_DIR=str(private), GIT_WORK_TREE=str(folder)
                )
                found.append(Submodule(named[path], path, pointer, git))
    return found


def check_out(worktree: Worktree) -> None:
    """Checks every submodule out at its pointer. It may fetch, so it is for a person's command."""
    found = declared(worktree)
    for submodule in found:
        _copy_from_nearby(worktree, submodule)
    if found:
        # Git's script fails if it is told the folders, so the caller has mended the `.git` file.
        plain = worktree.git._replace(variables={})
        with locked(worktree.repository.shared):  # this writes the configuration that all share
            plain.run("submodule", "--quiet", "init")
        plain.run("submodule", "--quiet", "update", "--init", "--recursive", "--checkout")
        remember(worktree)


def moved(worktree: Worktree) -> dict[str, str]:
    """Returns the commit of each submodule that the agent has moved away from its pointer."""
    seen = worktree.notes.submodules
    heads = ((one, one.head()) for one in declared(worktree))
    return {
        one.path: head
        for one, head in heads
        if head and head not in (one.pointer, seen.get(one.path))
    }


def follow(worktree: Worktree) -> list[str]:
    """Moves each submodule to its pointer after a merge, with no fetch from elsewhere.

    Returns the paths of those that could not be moved.
    """
    behind = []
    for submodule in declared(worktree):
        if (head := submodule.head()) and head != submodule.pointer:
            _copy_from_nearby(worktree, submodule)
            words = ("checkout", "--quiet", "--detach", "--no-overwrite-ignore", submodule.pointer)
            submodule.git.attempt(*words)
        if submodule.head() != submodule.pointer:
            behind.append(submodule.path)
    remember(worktree)
    return behind


def remember(worktree: Worktree) -> None:
    heads = {one.path: head for one in declared(worktree) if (head := one.head())}
    if heads != worktree.notes.submodules:
        worktree.note(submodules=heads)


def with_own_work(worktree: Worktree) -> list[str]:
    """Returns the submodules with files or commits that would be lost with the worktree."""

    def has_own_work(submodule: Submodule) -> bool:
        git, main = submodule.git, worktree.repository.shared / "modules" / submodule.name
        own = git.run("rev-list", "HEAD", "--branches", "--not", "--remotes", "--tags").split()
        is_dirty = git.run("status", "--porcelain", "--ignore-submodules=all")
        return bool(is_dirty) or not all(_has(worktree, main, commit) for commit in own)

    return [one.path for one in declared(worktree) if one.head() and has_own_work(one)]


def _copy_from_nearby(worktree: Worktree, submodule: Submodule) -> None:
    """Gets the pointer's commit from another checkout, where an agent may have just made it."""
    shared, own = worktree.repository.shared, Path(submodule.git.variables["GIT_DIR"])
    others = [
        folder / "modules" / submodule.name for folder in (shared, *shared.glob("worktrees/*"))
    ]
    source = next((one for one in (own, *others) if _has(worktree, one, submodule.pointer)), own)
    if source == own:
        return
    if own.exists():
        words = ("fetch", "--quiet", "--no-recurse-submodules", str(source), submodule.pointer)
        _in(worktree, own).attempt(*_FROM_A_FOLDER, *words)
        return
    plain = worktree.git._replace(variables={})
    url = ("-c", f"submodule.{submodule.name}.url={source}")
    plain.attempt(
        *_FROM_A_FOLDER, *url, "submodule", "--quiet", "update", "--checkout", "--", submodule.path
    )
    if origin := _in(worktree, source).answer("config", "remote.origin.url"):
        _in(worktree, own).attempt("config", "remote.origin.url", origin)


def _has(worktree: Worktree, private: Path, commit: str) -> bool:
    return (
        private.is_dir() and not _in(worktree, private).attempt("cat-file", "-e", commit).returncode
    )


def _in(worktree: Worktree, private: Path) -> Git:
    """Returns git for a submodule's git folder, whose own work tree may be gone."""
    return worktree.git.with_variables(GIT_DIR=str(private), GIT_WORK_TREE=str(worktree.path))
