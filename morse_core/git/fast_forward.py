"""Moves the base to a commit that has passed the check, and finishes a move that was cut short.

A journal names the move before it begins. Git runs on if morse is killed; if git is killed too,
it leaves some of the new files and its lock, with the branch still at the old commit.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core.config import location
from morse_core.errors import InputError
from morse_core.git import history, merging
from morse_core.git.merging import InTheWayError
from morse_core.git.program import Git, failure, with_nuls
from morse_core.git.repository import Repository, current_branch
from morse_core.text import one_line, some_of

_OWN_LOCK_SECONDS = 60
"""A lock of git's that was last touched this soon after the journal is taken to be the move's."""
_PATHS_NAMED = 200
_MERGE = ("merge", "--quiet", "--ff-only", "--no-squash", "--no-stat", "--no-overwrite-ignore")
_STATUS = ("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")


class Move(NamedTuple):
    """A move of the base from `old` to `new`, in the folder where it is checked out."""

    base: str
    old: str
    new: str
    checkout: str


def check_can_advance(repository: Repository, base: str, old: str, new: str) -> Path | None:
    """Raises if the person's own work is in the way. Returns where the base is checked out."""
    checkout = repository.checkout_of(base)
    if checkout is None:
        if _is_being_rebased(repository, base):
            raise InputError(f"{one_line(base)} is being rebased. Finish or abort that first.")
    elif checkout != repository.root and checkout.parent.match(location.WORKTREES):
        # Git would follow that worktree's `.git` file, which its agent can rewrite.
        raise InputError(
            f"{one_line(base)} is checked out in {checkout.name}'s worktree. "
            "Switch that to another branch, or land on another."
        )
    elif paths := _in_the_way(repository.git._replace(folder=checkout), old, new):
        raise InTheWayError(paths, checkout)
    return checkout


def advance(repository: Repository, base: str, old: str, new: str) -> bool:
    """Moves the base from `old` to `new`. Returns `False` if it is no longer at `old`."""
    checkout = check_can_advance(repository, base, old, new)
    if repository.tip(base) != old:
        return False
    if checkout is None:
        repository.git.run("update-ref", "-m", "morse land", f"refs/heads/{base}", new, old)
        return True
    move, draft = Move(base, old, new, str(checkout)), repository.own_folder / "draft"
    draft.write_text(json.dumps(move))
    draft.replace(_journal(repository))
    git = repository.git._replace(folder=checkout).with_variables(GIT_REFLOG_ACTION="morse land")
    done = git.attempt(*_MERGE, new)
    if done.returncode < 0:  # git was killed
        return finish_interrupted(repository) is not None
    if done.returncode and _is_half_done(git, move):  # as when a filter fails, or the disk is full
        raise InputError(f"{failure(_MERGE, done)}. Mend that, and `morse land` will complete it.")
    _journal(repository).unlink()
    if done.returncode:
        raise failure(_MERGE, done)
    return True


def finish_interrupted(repository: Repository) -> Move | None:
    """Completes the move that the journal names, if it was cut short. Hold the landing lock."""
    journal = _journal(repository)
    if not journal.exists():
        return None
    move = Move(*json.loads(journal.read_bytes()))
    git, tip = repository.git._replace(folder=Path(move.checkout)), repository.tip(move.base)
    folders = location.git_folders(git.folder)
    if folders and current_branch(git) == move.base and tip in (move.old, move.new):
        private, shared = folders
        locks = [private / "HEAD.lock", shared / f"refs/heads/{move.base}.lock"]
        if tip == move.old:  # git is done with these before it moves the branch
            locks += [private / "index.lock", private / "ORIG_HEAD.lock"]
        _remove_own_locks(locks, journal)
        if tip == move.old:
            _write_files(git, move)
            git.run("update-ref", "-m", "morse land", "HEAD", move.new, move.old)
            tip = move.new
    journal.unlink()
    return move if tip == move.new else None


def _is_being_rebased(repository: Repository, branch: str) -> bool:
    folders = (repository.shared, *repository.shared.glob("worktrees/*"))
    files = (file for folder in folders for file in folder.glob("rebase-*/head-name"))
    return any(os.fsdecode(file.read_bytes()).strip() == f"refs/heads/{branch}" for file in files)


def _in_the_way(git: Git, old: str, new: str) -> list[str]:
    """Returns the uncommitted, untracked and ignored files that the move would overwrite."""
    changed = history.changed_paths(git, old, new)
    only = changed if len(changed) <= _PATHS_NAMED else []  # which spares git the other files
    dirty = {entry[3:] for entry in git.fields(*_STATUS, "--ignore-submodules=all", "--", *only)}
    return sorted({*dirty.intersection(changed), *merging.in_the_way(git, old, new)})


def _is_half_done(git: Git, move: Move) -> bool:
    """Returns whether git changed any file before it failed."""
    is_unmoved = git.run("rev-parse", "HEAD") == move.old
    differing = _in_the_way(git, move.old, move.new) if is_unmoved else []
    return any(_is_gits_own(git, move, path) for path in differing)


def _remove_own_locks(locks: list[Path], journal: Path) -> None:
    for lock in locks:
        with suppress(FileNotFoundError):
            if 0 <= lock.stat().st_mtime - journal.stat().st_mtime < _OWN_LOCK_SECONDS:
                lock.unlink()


def _write_files(git: Git, move: Move) -> None:
    """Makes the changed files and their index entries those of the new commit."""
    fields = git.fields("diff-tree", "-r", "-z", "--raw", move.old, move.new)
    entries = {
        path: details.split() for details, path in zip(fields[::2], fields[1::2], strict=True)
    }
    if edited := _edited_since(git, move, set(entries)):
        raise InputError(
            f"A landing on {one_line(move.base)} was cut short, and cannot be completed while "
            f"your changes to these files in {git.folder} are in the way: {some_of(edited)}. "
            "Unstage them and move them away."
        )
    removed = {path for path, (*_, letter) in entries.items() if letter == "D"}
    for file in (git.folder / path for path in removed):
        if file.is_symlink() or file.is_file():
            file.unlink()
    lines = (f"{mode} {blob}\t{path}" for path, (_, mode, _, blob, _) in entries.items())
    git.run("update-index", "--replace", "-z", "--index-info", given=with_nuls(lines))
    kept = with_nuls(entries.keys() - removed)
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", given=kept)


def _edited_since(git: Git, move: Move, changed: set[str]) -> list[str]:
    """Returns the files that the person has edited, staged or put in the move's way."""
    unlike_old, unlike_new = (
        set(git.fields("diff-index", "--cached", "-z", "--name-only", commit))
        for commit in (move.old, move.new)
    )
    staged = changed & unlike_old & unlike_new
    edited = {path for path in changed if not _is_gits_own(git, move, path)}
    return sorted(staged | edited | set(merging.in_the_way(git, move.old, move.new)) - changed)


def _is_gits_own(git: Git, move: Move, path: str) -> bool:
    """Returns whether a file is missing, old, new or half written, and not edited by the person."""
    file = git.folder / path
    if not (file.is_symlink() or file.is_file()):
        return True
    found = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
    old, new = (
        git.attempt("cat-file", "--filters", f"{c}:{path}").stdout for c in (move.old, move.new)
    )
    return found == old or new.startswith(found)


def _journal(repository: Repository) -> Path:
    return repository.own_folder / "landing.json"
