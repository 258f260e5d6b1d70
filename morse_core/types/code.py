"""What git says of the agents' work: their changes, their patches, and what has landed."""

from typing import Literal, NamedTuple

from morse_core.types.tasks import TaskState


class Overlap(NamedTuple):
    """The files that two agents have both changed, each on its own branch."""

    other: str
    files: tuple[str, ...]
    conflicting: tuple[str, ...] | None
    """The files that would conflict. `None` if git is too old, or lacks the other agent's work."""


class Changes(NamedTuple):
    """What an agent's worktree has that its base lacks, committed or not."""

    agent: str
    branch: str
    base: str
    commits: int = 0
    uncommitted: int = 0
    """How many files have changes that are not committed."""
    added: int = 0
    removed: int = 0
    file_count: int = 0
    files: tuple[str, ...] = ()
    """The changed files, or the first thousand of them."""
    base_conflicts: tuple[str, ...] | None = ()
    """The files that would conflict with the base, or `None` if git is too old to tell."""
    overlaps: tuple[Overlap, ...] = ()
    head: str = ""
    base_tip: str = ""
    """The commits that its branch and its base were at when this was measured."""
    snapshot: str = ""
    """A commit that holds all of it, so that another worktree can be compared with it."""

    @property
    def conflicts(self) -> dict[str, tuple[str, ...]]:
        """The files that would conflict, by the base's or the other agent's name."""
        found = {self.base: self.base_conflicts} | {o.other: o.conflicting for o in self.overlaps}
        return {name: files for name, files in found.items() if files}


class Code(NamedTuple):
    """The commit that holds a task's work, and the agent's branch that it is on."""

    branch: str
    commit: str


class TaskCode(NamedTuple):
    """A task that has carried code, and what git last said of that code."""

    id: int
    title: str
    state: TaskState
    owner: str | None
    branch: str
    base: str | None
    """The branch that it is to land on, once a person's morse has looked. No agent chooses it."""
    commit: str | None
    earlier: tuple[str, ...]
    """The commits that it was finished with before it was sent back or discarded."""
    landed_in: str | None
    """The commit of the base at which its work was first there."""
    compared_with: str | None
    """The base's tip when git was last asked. Unless it has landed, its work was not there."""
    changed_at: float

    @property
    def is_sent_back(self) -> bool:
        """Whether it was reopened, and has not been finished or cancelled since."""
        return self.state not in ("done", "cancelled")

    @property
    def finishing_order(self) -> tuple[float, int]:
        """A key that sorts tasks oldest first. Of two that finished at once, the id decides."""
        return self.changed_at, self.id

    @property
    def awaits_review(self) -> bool:
        return self.state == "done" and self.commit is not None and self.landed_in is None


class Finding(NamedTuple):
    """What git says now of whether a task's commit has landed."""

    task_id: int
    commit: str
    base: str
    landed_in: str | None
    compared_with: str


class FilePatch(NamedTuple):
    """One file's part of a diff."""

    path: str
    status: Literal["added", "removed", "changed", "renamed"]
    old_path: str
    added: int
    removed: int
    is_binary: bool
    text: str
    """Git's patch for the file, with its header. It is the agent's text, and not safe to print."""


class Review(NamedTuple):
    """What landing a task would bring, or all that an agent has changed."""

    agent: str
    base: str
    commit: str | None
    """The commit that landing would merge. `None` if the patch holds uncommitted work."""
    task_id: int | None
    comes_along: tuple[TaskCode, ...]
    """The other unlanded tasks whose work is in the patch."""
    conflicts: tuple[str, ...] | None
    """The files that would conflict with the base, or `None` if git is too old to tell."""
    files: tuple[FilePatch, ...]


LandingOutcome = Literal["landed", "already landed", "sent back", "refused"]


class Progress(NamedTuple):
    """A line to show during a landing: a step of morse's, or the output of `setup` or `check`."""

    kind: Literal["step", "output"]
    text: str
    """It is safe to print."""


class Landing(NamedTuple):
    """What became of one task, or of one agent's branch, that `land` was given."""

    task_id: int | None
    agent: str | None
    outcome: LandingOutcome
    text: str
    """A sentence that says what happened and, unless it landed, what to do. It is safe to print."""
    commit: str | None = None
    """The base's commit that now holds it."""

    @property
    def has_landed(self) -> bool:
        return self.outcome in ("landed", "already landed")


class Discarded(NamedTuple):
    """Where an agent's discarded work is saved."""

    agent: str
    saved_as: str
    """The git ref, which `git switch -c NAME REF` turns into a branch."""
    tasks: tuple[int, ...]
    """The tasks that no longer have a commit."""
