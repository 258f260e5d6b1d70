"""Checks submodules out in a worktree, and tells which of them the agent has moved.

Git is always given a submodule's git folder, which lies inside the worktree's own. The `.git` file
in the submodule is the agent's to rewrite.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from morse_core.errors import InputError
from morse_core.git import worktrees
from morse_core.git.program import Git, GitError
from morse_core.git.worktrees import Worktree
from morse_core.text import one_line

_FROM_A_FOLDER = ("-c", "protocol.file.allow=always")


class Submodule(NamedTuple):
    name: str
    path: str
    """Its path in its parent, which is the worktree or another submodule."""
    pointer: str
    """The commit that its parent's index has for it."""
    git: Git
    parent: Git

    @property
    def private(self) -> Path:
        """Its git folder."""
        return Path(self.git.variables["GIT_DIR"])

    def head(self) -> str | None:
        """Returns the commit that is checked out, or `None` if the submodule is not there."""
        # A clone whose checkout failed has a HEAD, but no index.
        if not (os.path.lexists(self.git.folder / ".git") and (self.private / "index").exists()):
            return None
        done = self.git.attempt("rev-parse", "--verify", "-q", "HEAD")
        return done.stdout.decode().strip() or None


def declared(worktree: Worktree) -> list[Submodule]:
    """Returns the worktree's submodules, without those inside them."""
    return _declared(worktree.git)


def check_out(worktree: Worktree) -> None:
    """Checks out every submodule, except any that the agent has moved.

    It may fetch, so it is for a person's command.
    """
    own = {} if worktree.name == worktrees.SCRATCH else moved(worktree)
    for submodule in declared(worktree):
        if submodule.path not in own:
            _check_out(worktree, submodule, may_move=True)
            if head := submodule.head():
                worktree.note(submodules=worktree.notes.submodules | {submodule.path: head})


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
    behind = [_path_in(worktree, one) for one in _follow(worktree, declared(worktree))]
    remember(worktree)
    return behind


def remember(worktree: Worktree) -> None:
    heads = {one.path: head for one in declared(worktree) if (head := one.head())}
    if heads != worktree.notes.submodules:
        worktree.note(submodules=heads)


def present(worktree: Worktree) -> list[Submodule]:
    """Returns the submodules that are checked out, at any depth."""
    return list(_present(worktree.git))


def with_changes(worktree: Worktree) -> list[str]:
    """Returns the paths of the submodules that have uncommitted files."""
    words = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all")
    return [_path_in(worktree, one) for one in present(worktree) if one.git.run(*words)]


def with_own_commits(worktree: Worktree) -> list[str]:
    """Returns the paths of the submodules with commits that would be lost with the worktree."""

    def has_own_commits(submodule: Submodule) -> bool:
        own = submodule.git.run("rev-list", "--all", "--not", "--remotes", "--tags").split()
        main = _in_main_checkout(worktree, submodule)
        return not all(any(_has(worktree, one, commit) for one in main) for commit in own)

    return [_path_in(worktree, one) for one in present(worktree) if has_own_commits(one)]


def _declared(parent: Git) -> list[Submodule]:
    if not (parent.folder / ".gitmodules").is_file():
        return []
    words = ("config", "--file", ".gitmodules", "--no-includes", "-z", "--get-regexp")
    entries = os.fsdecode(parent.attempt(*words, r"^submodule\..*\.path$").stdout).split("\0")
    named = {
        path: key[len("submodule.") : -len(".path")]
        for key, _, path in (entry.partition("\n") for entry in entries[:-1])
    }
    found, modules = [], Path(parent.variables["GIT_DIR"], "modules")
    for entry in parent.fields("ls-files", "--stage", "-z") if named else ():
        details, _, path = entry.partition("\t")
        mode, pointer, _ = details.split()
        if mode == "160000" and path in named:
            folder, private = parent.folder / path, modules / named[path]
            is_inside = private.is_relative_to(modules) and ".." not in private.parts
            if is_inside and os.path.realpath(folder) == str(folder):
                git = parent._replace(folder=folder).with_variables(
                    GIT_DIR=str(private), GIT_WORK_TREE=str(folder)
                )
                found.append(Submodule(named[path], path, pointer, git, parent))
    return found


def _present(parent: Git) -> Iterator[Submodule]:
    for submodule in _declared(parent):
        if submodule.head():
            yield submodule
            yield from _present(submodule.git)


def _check_out(worktree: Worktree, submodule: Submodule, *, may_move: bool) -> None:
    """Checks out a submodule and those inside it. Unless it `may_move`, only if it is missing."""
    link, head = submodule.git.folder / ".git", submodule.head()
    if link.is_dir() and not link.is_symlink():  # the agent has cloned it by hand
        return
    if os.path.lexists(link) and not worktrees.is_linked(link.parent, submodule.private):
        link.unlink()
        if submodule.private.exists():
            target = os.path.relpath(submodule.private, link.parent)
            link.write_bytes(os.fsencode(f"gitdir: {target}\n"))
    if is_moving := head is None or (may_move and head != submodule.pointer):
        _update(worktree, submodule, is_missing=head is None)
    for inner in _declared(submodule.git):
        _check_out(worktree, inner, may_move=is_moving or worktree.name == worktrees.SCRATCH)


def _update(worktree: Worktree, submodule: Submodule, *, is_missing: bool) -> None:
    """Runs `git submodule update`, from another checkout if one has the commit."""
    source, key = _nearby(worktree, submodule), f"submodule.{submodule.name}"
    # `git submodule init` would write the agent's .gitmodules into the person's configuration.
    settings = ["-c", f"{key}.active=true"]
    options = ["--force"] if is_missing else []
    if is_copy := bool(source) and not submodule.private.exists():
        settings += [*_FROM_A_FOLDER, "-c", f"{key}.url={source}"]
    elif source:
        _fetch(worktree, submodule, source)
        options.append("--no-fetch")
    if source or submodule.private.exists():  # otherwise git may skip it, for `update = none`
        options.append("--checkout")
    try:
        # Git's script fails if it is told the folders, so the `.git` files have been mended.
        plain = submodule.parent._replace(variables={})
        plain.run(*settings, "submodule", "--quiet", "update", *options, "--", submodule.path)
    except GitError as error:
        raise InputError(
            f"Cannot check out the submodule {one_line(_path_in(worktree, submodule))}. Get its "
            f"commit {submodule.pointer[:12]} into {worktree.repository.root}, as with `git "
            f"submodule update --init --recursive`. {error}"
        ) from None
    if is_copy and source and (url := _in(worktree, source).answer("config", "remote.origin.url")):
        submodule.git.run("config", "remote.origin.url", url)


def _follow(worktree: Worktree, some: Iterable[Submodule]) -> Iterator[Submodule]:
    """Moves submodules to their pointers, and yields those that are still behind."""
    for submodule in some:
        if (head := submodule.head()) and head != submodule.pointer:
            _fetch(worktree, submodule, _nearby(worktree, submodule))
            words = ("checkout", "--quiet", "--detach", "--no-overwrite-ignore", submodule.pointer)
            if not submodule.git.attempt(*words).returncode:
                yield from _follow(worktree, _declared(submodule.git))
        if submodule.head() != submodule.pointer:
            yield submodule


def _nearby(worktree: Worktree, submodule: Submodule) -> Path | None:
    """Returns a git folder that has the pointer's commit, which an agent may have just made."""
    inside = submodule.private.relative_to(worktree.private)
    others = (folder / inside for folder in worktree.repository.shared.glob("worktrees/*"))
    places = (submodule.private, *_in_main_checkout(worktree, submodule), *others)
    return next((one for one in places if _has(worktree, one, submodule.pointer)), None)


def _in_main_checkout(worktree: Worktree, submodule: Submodule) -> list[Path]:
    """Returns the places where the person's own copy of a submodule may have its git folder."""
    repository = worktree.repository
    return [
        repository.shared / submodule.private.relative_to(worktree.private),
        repository.root / _path_in(worktree, submodule) / ".git",
    ]


def _fetch(worktree: Worktree, submodule: Submodule, source: Path | None) -> None:
    if source and source != submodule.private:
        words = ("fetch", "--quiet", "--no-recurse-submodules", str(source), submodule.pointer)
        _in(worktree, submodule.private).attempt(*_FROM_A_FOLDER, *words)


def _path_in(worktree: Worktree, submodule: Submodule) -> str:
    return submodule.git.folder.relative_to(worktree.path).as_posix()


def _has(worktree: Worktree, private: Path, commit: str) -> bool:
    return (
        private.is_dir() and not _in(worktree, private).attempt("cat-file", "-e", commit).returncode
    )


def _in(worktree: Worktree, private: Path) -> Git:
    """Returns git for a submodule's git folder, whose own work tree may be gone."""
    return worktree.git.with_variables(GIT_DIR=str(private), GIT_WORK_TREE=str(worktree.path))
