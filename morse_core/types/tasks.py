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
    """Those of `after` that are not done."""
    paths: tuple[str, ...]
    note: str | None
    created_at: float
    changed_at: float
    body: str | None = None
    """Only on a task that was just taken, and only if it says more than the title."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A task that has just been finished."""

    task: Task
    next: Task | None
    """One that the caller could take now."""


class NewTask(NamedTuple):
    title: str
    body: str | None = None
    to: tuple[str, ...] = ()
    after: tuple[int, ...] = ()
    paths: tuple[str, ...] = ()


class Board(NamedTuple):
    tasks: list[Task]
    """All that are unfinished and the latest that are not, by id."""
    has_older: bool


class Claim(NamedTuple):
    owner: str
    task_id: int


class Edit(NamedTuple):
    agent: str
    worktree: str
    at: float


class FileUse(NamedTuple):
    path: str
    """From the repository's root: a file, or one of a task's patterns."""
    claims: list[Claim]
    edits: list[Edit]
    """Of the last hour, the latest first."""

    @property
    def is_overlap(self) -> bool:
        """Two agents have edited it in different worktrees, so their branches may conflict."""
        pairs = itertools.combinations(self.edits, 2)
        return any(a.agent != b.agent and a.worktree != b.worktree for a, b in pairs)
