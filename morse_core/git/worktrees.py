"""An agent's worktree: finding it, what morse has noted about it, and what is uncommitted in it.

An agent can rewrite the `.git` file in its worktree, and so point git at a configuration that runs
programs. The worktree's git folder is therefore found from the repository's side, and always named.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import names
from morse_core.config.location import WORKTREES, own_worktree
from morse_core.errors import InputError
from morse_core.git.program import Git
from morse_core.git.repository import Repository, current_branch, locked

SCRATCH = ".landing"
"""The worktree in which `land` merges and checks. Git lets no agent's branch have this name."""


class Notes(NamedTuple):
    """What morse remembers of a worktree. It is kept in git's folder, out of a sandbox's reach."""

    base: str | None = None
    prepared_with: str | None = None
    """The `setup` that last succeeded here, which is empty if there was none."""
    copied: list[str] = []  # noqa: RUF012 - never changed
    """The files that came from the main checkout, which must never be committed."""
    accounted: list[str] = []  # noqa: RUF012
    """Commits that belong to other tasks than the one in hand."""
    conflicts: list[str] = []  # noqa: RUF012
    sides: list[str] = []  # noqa: RUF012
    """The two commits whose merge left those conflicts."""
    unmarked: list[str] = []  # noqa: RUF012
    """The conflicts that have no markers, until the agent has been reminded of them."""
    submodules: dict[str, str] = {}  # noqa: RUF012
    """The commit that morse last saw each submodule at. Any other is the agent's doing."""


class Status(NamedTuple):
    """What differs from HEAD, apart from what is inside submodules and what morse copied in."""

    changed: list[str]
    new: list[str]
    unmerged: dict[str, str]
    """Git's two letters for each file that is in conflict."""
    nested: list[str]
    """The folders that are repositories of their own."""
    staged: dict[str, str]
    """Git's letter for each changed file that the index has a change for, such as `A` or `D`."""

    @property
    def paths(self) -> list[str]:
        return [*self.changed, *self.new, *self.unmerged]


class Worktree(NamedTuple):
    """A worktree that morse made."""

    repository: Repository
    name: str
    private: Path
    """Its own git folder, which has its HEAD and its index."""
    git: Git

    @property
    def path(self) -> Path:
        return self.git.folder

    @property
    def branch(self) -> str:
        return names.branch_of(self.name)

    @property
    def git_without_files(self) -> Git:
        """Git for the worktree's HEAD and index, which works even if its folder is gone."""
        return Git(self.repository.root, self.git.environ, {"GIT_DIR": str(self.private)})

    @property
    def notes(self) -> Notes:
        with suppress(OSError, ValueError, AttributeError):
            saved = json.loads((self.private / "morse.json").read_bytes())
            return Notes(**{key: value for key, value in saved.items() if key in Notes._fields})
        return Notes()

    def note(self, **changes: Any) -> None:
        """Updates the notes, unless a sandbox forbids that."""
        draft = self.private / f"morse.json.{os.getpid()}"
        with suppress(OSError):
            draft.write_text(json.dumps(self.notes._replace(**changes)._asdict()))
            draft.replace(self.private / "morse.json")

    def forget_conflicts(self) -> None:
        if self.notes.conflicts:
            self.note(conflicts=[], sides=[], unmarked=[])

    def is_on_its_branch(self) -> bool:
        return current_branch(self.git) == self.branch

    def head(self) -> str:
        return self.git.run("rev-parse", "--verify", "HEAD")

    def merging(self) -> list[str]:
        """Returns the commits that an unfinished merge is bringing in."""
        file = self.private / "MERGE_HEAD"
        return file.read_text().split() if file.exists() else []

    def base(self) -> tuple[str, str]:
        """Returns the base and its tip. If none is recorded or it is gone, it is chosen now."""
        recorded = self.notes.base
        if recorded and (tip := self.repository.tip(recorded)):
            return recorded, tip
        current = self.repository.current_branch()
        if not current:
            raise InputError(
                f"{self.name}'s work has no branch to land on, since {self.repository.root} is "
                "on none. Switch to one there."
            )
        self.note(base=current)
        return current, self.repository.required_tip(current)

    def status(self) -> Status:
        words = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        found, copied = Status([], [], {}, [], {}), set(self.notes.copied)
        # To look inside a submodule, git would follow a `.git` file that the agent can rewrite.
        for entry in self.git.fields(*words, "--ignore-submodules=all"):
            letters, path = entry[:2], entry[3:]
            if "U" in letters or letters in ("AA", "DD"):
                found.unmerged[path] = letters
            elif path.endswith("/"):
                found.nested.append(path)
            elif letters != "??":
                found.changed.append(path)
                if letter := "A" if "A" in letters else letters[0].strip():
                    found.staged[path] = letter
            elif path not in copied:
                found.new.append(path)
        if (self.path / ".gitmodules").is_file():  # that option also hid any staged pointer
            words = ("diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none")
            listed = set(found.paths)
            found.changed.extend(p for p in self.git.fields(*words, "HEAD") if p not in listed)
        return found

    @contextmanager
    def held(self) -> Iterator["Worktree"]:
        """Yields the worktree, with other morse processes kept from changing it."""
        with locked(self.private) as lock:
            yield self._replace(
                git=self.git._replace(lock=lock).with_variables(GIT_OPTIONAL_LOCKS="1")
            )


def path_of(root: Path, name: str) -> Path:
    return root / WORKTREES / name


def find(repository: Repository, name: str) -> Worktree | None:
    """Returns the worktree of that name, if git has a record of it. Its folder may be missing."""
    found = [one for one in _recorded(repository) if names.key(one[0].name) == names.key(name)]
    found.sort(key=lambda pair: pair[0].path != pair[1])  # one that was never moved comes first
    return found[0][0] if found else None


def every(repository: Repository) -> list[Worktree]:
    """Returns the agents' worktrees that are in place, by name."""
    return [worktree for worktree in known(repository) if worktree.path.is_dir()]


def known(repository: Repository) -> list[Worktree]:
    """Returns the agents' worktrees that git has a record of, by name. A folder may be missing."""
    recorded = {worktree.name for worktree, _ in _recorded(repository)} - {SCRATCH}
    return [*filter(None, (find(repository, name) for name in sorted(recorded)))]


def holding(folder: Path, agent: str, environ: Mapping[str, str]) -> Worktree | None:
    """Returns the agent's own worktree, if `folder` is inside it. It starts no git."""
    top = own_worktree(folder, agent)
    repository = top and Repository.at(top.parents[len(Path(WORKTREES).parts)], environ)
    return find(repository, agent) if repository else None


def recorded_path(private: Path) -> Path:
    """Returns where git believes a worktree to be. That is wrong after the repository has moved."""
    pointer = os.fsdecode((private / "gitdir").read_bytes()).removesuffix("\n")
    return Path(os.path.normpath(private / pointer)).parent


def _recorded(repository: Repository) -> Iterator[tuple[Worktree, Path]]:
    for private in sorted((repository.shared / "worktrees").glob("*")):
        with suppress(OSError):
            recorded = recorded_path(private)
            path = path_of(repository.root, recorded.name)
            # Another checkout of the repository may have a fleet of its own.
            is_here = recorded == path or not is_linked(recorded, private)
            if recorded.parent.match(WORKTREES) and is_here:
                git = Git(path, repository.git.environ).with_variables(
                    GIT_DIR=str(private), GIT_WORK_TREE=str(path)
                )
                yield Worktree(repository, recorded.name, private, git), recorded


def is_linked(folder: Path, private: Path) -> bool:
    with suppress(OSError):
        pointer = os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()
        return os.path.samefile(folder / pointer, private)
    return False
