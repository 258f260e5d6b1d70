"""Commits what is in a worktree: to its branch, or aside as a snapshot.

It uses git's plumbing, since `git add` and `git commit` would run git inside each submodule.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from morse_core import lazy, limits
from morse_core.errors import InputError
from morse_core.git import history, merging, submodules
from morse_core.git.program import Git, with_nuls
from morse_core.git.worktrees import Status, Worktree
from morse_core.text import count_of, some_of

_MERGE_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE")
_BYTES_THAT_TELL_BINARY = 8000  # as in git


def commit_all(worktree: Worktree, message: str) -> bool:
    """Commits whatever is uncommitted, and ends a merge. Returns whether there was anything."""
    status, moved, merged = worktree.status(), submodules.moved(worktree), worktree.merging()
    _check_conflicts_are_mended(worktree, status)
    if not (status.paths or moved or merged):
        worktree.forget_conflicts()
        return False
    _check_size(worktree, _added(worktree, status))
    head, git = worktree.head(), merging.with_identity(worktree.git, worktree.name)
    tree = _stage(worktree, git, status, moved)
    # A run that was killed may have made the merge's commit already.
    merged = [commit for commit in merged if not history.contains(git, head, commit)]
    if is_new := bool(merged) or tree != history.tree_of(git, head):
        commit = _commit(git, tree, [head, *merged], message)
        git.run("update-ref", "-m", "morse: commit", f"refs/heads/{worktree.branch}", commit, head)
    for name in _MERGE_FILES:
        (worktree.private / name).unlink(missing_ok=True)
    worktree.forget_conflicts()
    submodules.remember(worktree)
    return is_new


def snapshot(worktree: Worktree, status: Status, message: str, *, whole: bool = False) -> str:
    """Returns a commit of the worktree as it is, and leaves its branch and index alone.

    Unless it must be `whole`, it leaves out new files that `commit_all` would refuse.
    """
    head, moved = worktree.head(), submodules.moved(worktree)
    if not (status.paths or moved):
        return head
    if whole:  # a file that the agent took out of the index is saved too
        status = status._replace(staged={})
    else:
        small = [path for path in status.new if not _is_large(worktree.path / path)]
        status = status._replace(new=small[: limits.NEW_FILES])
    git = merging.with_identity(worktree.git, worktree.name)
    parents = [head, *worktree.merging()]
    if whole and not status.unmerged:  # what was staged may differ from both HEAD and the files
        staged = git.run("write-tree")
        if staged != history.tree_of(git, head):
            parents.append(_commit(git, staged, [head], "Staged"))
    with lazy.tempfile.TemporaryDirectory() as folder:
        # The copy keeps its time, by which git knows which of the files to read again.
        index = shutil.copy2(worktree.private / "index", folder)
        tree = _stage(worktree, git.with_variables(GIT_INDEX_FILE=index), status, moved)
    return _commit(git, tree, parents, message)


def _stage(worktree: Worktree, git: Git, status: Status, moved: dict[str, str]) -> str:
    """Puts the changes in the index, and returns its tree."""
    # A folder here is a submodule or a nested repository, or else has taken a file's place.
    folders = {path for path in status.paths if _is_folder(worktree.path / path)}
    replaced = {path for path in folders if not os.path.lexists(worktree.path / path / ".git")}
    copied = set(worktree.notes.copied) & set(status.changed)
    if copied:
        copied -= set(git.fields("ls-tree", "-z", "--name-only", "HEAD", "--", *copied))
    if left_out := replaced | copied:
        git.run("update-index", "--force-remove", "-z", "--stdin", given=with_nuls(left_out))
    # After `git rm --cached`, a file that is now ignored is still there, and must stay out.
    removed = {path for path, letter in status.staged.items() if letter == "D"} - set(status.new)
    skipped = folders | copied | removed
    files = [path for path in status.paths if path not in skipped]
    git.run(
        "update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=with_nuls(files)
    )
    in_conflict = {
        one.path: one.head() or one.pointer
        for one in submodules.declared(worktree)
        if one.path in status.unmerged
    }
    for path, commit in (in_conflict | moved).items():
        git.run("update-index", "--add", "--cacheinfo", "160000", commit, path)
    return git.run("write-tree")


def _commit(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    words = [word for parent in parents for word in ("-p", parent)]
    text = message.replace("\0", " ") + "\n"
    return git.run("commit-tree", "--no-gpg-sign", *words, tree, given=text.encode())


def _check_conflicts_are_mended(worktree: Worktree, status: Status) -> None:
    notes = worktree.notes
    suspects = dict.fromkeys([*status.unmerged, *notes.conflicts])
    if marked := [path for path in suspects if merging.has_markers(worktree, path)]:
        raise InputError(
            f"Conflict markers remain in {some_of(marked)}. Edit out each part from <<<<<<< to "
            ">>>>>>>, keeping what both sides need, and try again."
        )
    # A merge that the agent began by hand has no notes, so git's letters tell.
    by_hand = [
        path
        for path, letters in status.unmerged.items()
        if path not in notes.conflicts
        and (letters not in ("UU", "AA") or _is_binary(worktree.path / path))
    ]
    if unmarked := [path for path in (*notes.unmarked, *by_hand) if path in status.unmerged]:
        worktree.note(conflicts=[*suspects], unmarked=[])
        raise InputError(
            f"These conflicted, but can hold no markers: {some_of(unmarked)}. Keep, replace or "
            "delete each as it should be, and try again: they will then be taken as they are."
        )


def _added(worktree: Worktree, status: Status) -> list[str]:
    """Returns the files that the agent is adding, staged or not, less those of a merge."""
    staged = {path for path, letter in status.staged.items() if letter == "A"}
    for commit in worktree.merging() if staged else ():
        staged -= set(worktree.git.fields("ls-tree", "-r", "-z", "--name-only", commit))
    staged -= set(worktree.notes.copied)
    return [*status.new, *sorted(p for p in staged if os.path.lexists(worktree.path / p))]


def _check_size(worktree: Worktree, new: Sequence[str]) -> None:
    remedy = "Delete what should not be committed, or leave it unstaged and list it in .gitignore."
    if len(new) > limits.NEW_FILES:
        tops = sorted({"".join(path.partition("/")[:2]) for path in new})
        raise InputError(
            f"This would commit {count_of(len(new), 'new file')}, and the limit is "
            f"{limits.NEW_FILES}. They are in {some_of(tops)}. {remedy}"
        )
    if large := [path for path in new if _is_large(worktree.path / path)]:
        megabytes = limits.NEW_FILE_BYTES // 1_000_000
        raise InputError(
            f"The limit for a new file is {megabytes} MB, which {some_of(large)} is over. {remedy}"
        )


def _is_large(file: Path) -> bool:
    return os.path.lexists(file) and file.lstat().st_size > limits.NEW_FILE_BYTES


def _is_binary(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return True
    with file.open("rb") as opened:
        return b"\0" in opened.read(_BYTES_THAT_TELL_BINARY)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
