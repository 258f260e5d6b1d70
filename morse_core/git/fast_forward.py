"""Moves the base to a commit that has passed the check, and finishes a move that was cut short.

A journal names the move before it begins. Git runs on if morse is killed; if git is killed too,
it leaves some of the new files and its lock, with the branch still at the old commit.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple

from morse_core.config import location
from morse_core.errors import InputError
from morse_core.git import history, merging
from morse_core.git.merging import InTheWayError
from morse_core.git.program import Git, GitError, failure, with_nuls
from morse_core.git.repository import Repository, current_branch

_OWN_LOCK_SECONDS = 60
"""A lock of git's that was last touched this soon after the journal is taken to be the move's."""


class Move(NamedTuple):
    base: str
    old: str
    new: str
    checkout: str


def check_can_advance(repository: Repository, base: str, old: str, new: str) -> Path | None:
    """Raises if the person's own work is in the way. Returns where the base is checked out."""
    checkout = repository.checkout_of(base)
    if checkout is None:
        for private in (repository.shared, *repository.shared.glob("worktrees/*")):
            for file in private.glob("rebase-*/head-name"):
                if os.fsdecode(file.read_bytes()).strip() == f"refs/heads/{base}":
                    raise InputError(f"{base} is being rebased. Finish or abort that first.")
        return None
    git = repository.git._replace(folder=checkout)
    changed = history.changed_paths(git, old, new)
    words = (
        "status",
        "--porcelain",
        "-z",
        "--untracked-files=no",
        "--no-renames",
        "--ignore-submodules=all",
    )
    dirty = {entry[3:] for entry in git.fields(*words)}
    if paths := sorted({*dirty.intersection(changed), *merging.in_the_way(git, old, new)}):
        raise InTheWayError(paths, checkout)
    return checkout


def advance(repository: Repository, base: str, old: str, new: str) -> bool:
    """Moves the base from `old` to `new`. Returns `False` if it is no longer at `old`."""
    if repository.tip(base) != old:
        return False
    checkout = check_can_advance(repository, base, old, new)
    journal, draft = _journal(repository), repository.own_folder / "draft"
    try:
        if checkout is None:
            repository.git.run("update-ref", "-m", "morse land", f"refs/heads/{base}", new, old)
            return True
        draft.write_text(json.dumps(Move(base, old, new, str(checkout))))
        draft.replace(journal)
        git = repository.git._replace(folder=checkout).with_variables(
            GIT_REFLOG_ACTION="morse land"
        )
        done = git.attempt(
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-stat",
            "--no-overwrite-ignore",
            new,
        )
        if done.returncode < 0:  # git was killed
            return finish_interrupted(repository) is not None
        journal.unlink()
        if done.returncode:
            raise failure(["merge"], done)
    except GitError:
        if repository.tip(base) == old:
            raise
        return False
    return True


def finish_interrupted(repository: Repository) -> Move | None:
    """Completes the move that the journal names, if it was cut short. Hold the landing lock."""
    journal = _journal(repository)
    if not journal.exists():
        return None
    move = Move(*json.loads(journal.read_bytes()))
    git, folders = (
        repository.git._replace(folder=Path(move.checkout)),
        location.git_folders(Path(move.checkout)),
    )
    if (
        folders
        and current_branch(git) == move.base
        and repository.tip(move.base) in (move.old, move.new)
    ):
        private, shared = folders
        locks = [private / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
        for lock in (*locks, shared / f"refs/heads/{move.base}.lock"):
            if (
                lock.exists()
                and 0 <= lock.stat().st_mtime - journal.stat().st_mtime < _OWN_LOCK_SECONDS
            ):
                lock.unlink()
        if repository.tip(move.base) == move.old:
            _write_files(git, move)
            git.run("update-ref", "-m", "morse land", "HEAD", move.new, move.old)
    journal.unlink()
    return move if repository.tip(move.base) == move.new else None


def _write_files(git: Git, move: Move) -> None:
    """Makes the changed files and their index entries those of the new commit."""
    fields = git.fields("diff-tree", "-r", "-z", "--raw", move.old, move.new)
    entries = {
        path: details.split() for details, path in zip(fields[::2], fields[1::2], strict=True)
    }
    if edited := [path for path in entries if not _is_gits_own(git, move, path)]:
        raise InTheWayError(edited, git.folder)
    removed = [path for path, entry in entries.items() if entry[4] == "D"]
    for file in (git.folder / path for path in removed):
        if file.is_symlink() or file.is_file():
            file.unlink()
    lines = (f"{mode} {blob}\t{path}" for path, (_, mode, _, blob, _) in entries.items())
    git.run("update-index", "--replace", "-z", "--index-info", given=with_nuls(lines))
    kept = with_nuls(entries.keys() - set(removed))
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", given=kept)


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
