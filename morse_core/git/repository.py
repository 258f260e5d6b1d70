"""The repository that a fleet works in: its main checkout, its branches and morse's files there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from morse_core import lazy
from morse_core.config import location
from morse_core.errors import InputError
from morse_core.git.program import Git
from morse_core.text import one_line


class Repository(NamedTuple):
    """A repository, as seen from the checkout that holds the fleet file."""

    root: Path
    private: Path
    """That checkout's own git folder, which has its HEAD and its index."""
    shared: Path
    """The git folder that all checkouts share."""
    git: Git

    @classmethod
    def at(cls, root: Path, environ: Mapping[str, str]) -> "Repository | None":
        """Returns the repository whose checkout is `root`, if it is one. It starts no git."""
        root = Path(os.path.realpath(root))
        folders = location.git_folders(root)
        return folders and cls(root, *folders, Git(root, environ))

    @property
    def own_folder(self) -> Path:
        """The folder, inside git's, for what morse keeps about the whole repository."""
        return self.shared / "morse"

    def current_branch(self) -> str | None:
        """Returns the branch that the checkout is on, or `None` if its HEAD is detached."""
        return current_branch(self.git)

    def tip(self, branch: str) -> str | None:
        """Returns the commit that a branch is at, or `None` if there is no such branch."""
        done = self.git.attempt("show-ref", "--verify", "--hash", f"refs/heads/{branch}")
        return None if done.returncode else done.stdout.decode().strip()

    def required_tip(self, base: str) -> str:
        if tip := self.tip(base):
            return tip
        raise InputError(
            f"There is no branch '{one_line(base, 80)}' here. "
            "Create it, or land with --onto BRANCH."
        )

    def checkout_of(self, branch: str) -> Path | None:
        """Returns the folder in which a branch is checked out, if there is one."""
        if self.current_branch() == branch:
            return self.root
        for record in self.git.run("worktree", "list", "--porcelain").split("\n\n"):
            first, *rest = record.splitlines()
            if f"branch refs/heads/{branch}" in rest:
                return Path(first.removeprefix("worktree "))
        return None

    def fingerprint(self) -> str:
        """Returns a text that changes whenever a branch moves. It starts no git."""
        heads = [
            Path(top, name)
            for top, _, names in os.walk(self.shared / "refs/heads")
            for name in names
        ]
        stores = (
            self.private / "HEAD",
            self.shared / "packed-refs",
            self.shared / "reftable/tables.list",
        )
        found = []
        for file in sorted([*heads, *stores]):
            with suppress(OSError):
                seen = file.stat()
                found.append(f"{file.name} {seen.st_ino} {seen.st_mtime_ns}")
        return ascii(found)


def current_branch(git: Git) -> str | None:
    """Returns the branch that a work tree is on. With reftable, only git itself can tell."""
    ref = git.answer("symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[int]:
    """Locks a folder, and yields the lock's descriptor. Without `wait`, raises `BlockingIOError`.

    `filelock` would need a file that it can write, which a sandbox may forbid, and a git that
    outlives morse must inherit the descriptor.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        lazy.fcntl.flock(descriptor, lazy.fcntl.LOCK_EX | (0 if wait else lazy.fcntl.LOCK_NB))
        yield descriptor
    finally:
        lazy.fcntl.flock(descriptor, lazy.fcntl.LOCK_UN)  # a filter's daemon may still have a copy
        os.close(descriptor)
