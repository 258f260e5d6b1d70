"""Brings other commits into a worktree, without overwriting any file that git does not have."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from morse_core.errors import InputError
from morse_core.git import history
from morse_core.git.program import Git, failure, with_nuls
from morse_core.git.worktrees import Worktree
from morse_core.text import some_of

_SUBMODULE_ENTRY = re.compile(r"160000 \w+ 0")  # the 0 says that it is not in conflict
_MARKER = re.compile(rb"^(?:<{7,}|>{7,})(?: .*?)?\r?$", re.MULTILINE)


class InTheWayError(InputError):
    """Files that git does not have stand where a change would put its own."""

    def __init__(self, paths: Sequence[str], folder: Path) -> None:
        self.paths = paths
        super().__init__(
            f"Uncommitted or ignored files in {folder} are in the way: {some_of(paths)}. "
            "Commit or move them."
        )


def with_identity(git: Git, name: str) -> Git:
    """Returns a git that can commit: as the person, or as `name` if they have set no identity."""
    if not git.attempt("var", "GIT_COMMITTER_IDENT").returncode:
        return git
    identity = {"NAME": name, "EMAIL": "morse@localhost"}
    return git.with_variables(
        **{
            f"GIT_{role}_{key}": value
            for role in ("AUTHOR", "COMMITTER")
            for key, value in identity.items()
        }
    )


def merge(worktree: Worktree, commit: str, message: str, *options: str) -> list[str]:
    """Merges a commit into a clean worktree. Returns the files in conflict, which are left so."""
    git = with_identity(worktree.git, worktree.name)
    words = ("merge", "--quiet", "--no-stat", "--no-log", "--no-edit")
    # These outrank the person's `merge.ff` and `branch.NAME.mergeOptions`.
    settled = ("--no-squash", "--commit", "--ff", "--no-gpg-sign")
    with _submodules_hidden(git):
        done = git.attempt(*words, *settled, *options, "-m", message, commit)
    if not done.returncode:
        return []
    entries = git.fields("ls-files", "--unmerged", "-z")
    if not entries:
        raise failure(words, done)
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))


def abort(worktree: Worktree) -> None:
    """Undoes a merge that stopped at a conflict, in a worktree that was clean before it."""
    worktree.git.run("merge", "--abort")


def restart(worktree: Worktree, commit: str) -> None:
    """Moves a clean worktree's branch to a commit. The caller has checked that nothing is lost."""
    check_way_is_clear(worktree.git, "HEAD", commit)
    worktree.git.run("checkout", "--quiet", "--no-track", "-B", worktree.branch, commit)


def check_way_is_clear(git: Git, old: str, new: str) -> None:
    """Raises if going from `old` to `new` would overwrite a file that git does not have."""
    if paths := in_the_way(git, old, new):
        raise InTheWayError(paths, git.folder)


def in_the_way(git: Git, old: str, new: str) -> list[str]:
    """Returns the untracked and ignored files that stand where `new` adds something.

    Git protects the untracked ones, but overwrites an ignored file such as `.env` without a word.
    """
    found: list[str] = []
    for path in history.changed_paths(git, old, new, "--diff-filter=A"):
        place = git.folder / path
        if place.is_dir() and not place.is_symlink():
            inside = (Path(top, name) for top, _, names in os.walk(place) for name in names)
            found += [file.relative_to(git.folder).as_posix() for file in inside]
        for part in (path, *map(str, PurePosixPath(path).parents[:-1])):
            place = git.folder / part
            found += [part] if place.is_symlink() or (place.exists() and not place.is_dir()) else []
    if not found:
        return []
    tracked = git.fields("ls-tree", "-r", "-z", "--name-only", "HEAD")
    # On a disk that ignores case, a tracked file may be found under its new spelling.
    folded = {path.casefold(): path for path in tracked}
    return sorted(
        path
        for path in set(found) - set(tracked)
        if not _is_same(git, path, folded.get(path.casefold()))
    )


def has_markers(worktree: Worktree, path: str) -> bool:
    """Returns whether a file has conflict markers, other than lines that either side really has."""
    file = worktree.path / path
    if file.is_symlink() or not file.is_file():
        return False
    markers = set(_MARKER.findall(file.read_bytes()))
    notes = worktree.notes
    # HEAD is no longer a side once the agent has committed the conflict as it stood.
    sides = (path in notes.conflicts and notes.sides) or ["HEAD", *worktree.merging()]
    for side in sides if markers else ():
        content = worktree.git.attempt("cat-file", "--filters", f"{side}:{path}").stdout
        markers -= set(_MARKER.findall(content))
    return bool(markers)


@contextmanager
def _submodules_hidden(git: Git) -> Iterator[None]:
    """Keeps git from looking for changes inside any submodule.

    `git merge` would run git in each, and so obey a `.git` file that the agent has rewritten. No
    setting prevents that, since the agent's `.gitmodules` outranks `diff.ignoreSubmodules`.
    """

    def mark(option: str) -> bool:
        entries = (entry.partition("\t") for entry in git.fields("ls-files", "--stage", "-z"))
        paths = [path for details, _, path in entries if _SUBMODULE_ENTRY.fullmatch(details)]
        if paths:
            git.run("update-index", option, "-z", "--stdin", given=with_nuls(paths))
        return bool(paths)

    has_any = mark("--assume-unchanged")
    try:
        yield
    finally:
        if has_any:
            mark("--no-assume-unchanged")


def _is_same(git: Git, path: str, other: str | None) -> bool:
    paths = [git.folder / one for one in (path, other) if one and os.path.lexists(git.folder / one)]
    return len(paths) == 2 and os.path.samestat(*map(os.lstat, paths))
