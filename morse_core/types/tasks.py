"""Tasks, and the files that agents hold or edit."""

import itertools
from dataclasses import dataclass
from typing import Literal, NamedTuple

TaskState = Literal["waiting", "open", "taken", "done", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Task:
    """A thread with a state. Its id is that of its first message."""

    id: int
    thread_id: str
    title: str
    state: TaskState
    author: str
    owner: str | None
    to: tuple[str, ...]
    """Who may take it, as addresses. Empty for any agent."""
    after: tuple[int, ...]
    waits_on: tuple[int, ...]
    """The tasks in `after` that are not done."""
    paths: tuple[str, ...]
    note: str | None
    created_at: float
    changed_at: float
    body: str | None = None
    """The full text, on a task that was just taken and that has more than a title."""
    branch: str | None = None
    commit: str | None = None
    """The commit that holds its work, if its owner had a worktree and changed something."""
    landed: bool = False
    """Whether git last said that the base has that work."""
    builds_on: tuple["Task", ...] = ()
    """The tasks in `after`, then the nearest tasks with code behind those that have none.

    A list of tasks leaves this out. `merged` and `conflicts` are only on a task just taken.
    """
    merged: tuple[str, ...] = ()
    """What taking it merged into the worktree, in words such as `main` and `task 6`."""
    conflicts: tuple[str, ...] = ()
    """The files in which a merge has left conflicts for the taker to mend."""
    advice: str | None = None
    """What the owner must know of the merges that taking or finishing the task just tried."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A task that has just been finished."""

    task: Task
    next: Task | None
    """A task that the caller could take now."""


class NewTask(NamedTuple):
    """A task that has yet to be added."""

    title: str
    body: str | None = None
    to: tuple[str, ...] = ()
    after: tuple[int, ...] = ()
    paths: tuple[str, ...] = ()


class Board(NamedTuple):
    """The tasks that the dashboard shows."""

    tasks: list[Task]
    """Every unfinished task and the latest finished tasks, by id."""
    has_older: bool


class Claim(NamedTuple):
    """A taken task's hold on a file."""

    owner: str
    task_id: int


class Edit(NamedTuple):
    """An agent's latest edit of a file in one worktree."""

    agent: str
    worktree: str
    at: float


class FileUse(NamedTuple):
    """Who holds a file, and who has edited it."""

    path: str
    """A file, or one of a task's patterns, from the repository's root."""
    claims: list[Claim]
    edits: list[Edit]
    """The edits of the last hour, the latest first."""

    @property
    def is_overlap(self) -> bool:
        """Whether two agents edited it in different worktrees, whose branches may conflict."""
        pairs = itertools.combinations(self.edits, 2)
        return any(a.agent != b.agent and a.worktree != b.worktree for a, b in pairs)
