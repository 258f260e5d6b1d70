"""Checks a task's patterns, and words the refusal of a conflicting edit."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.text import one_line

CONFLICT_SECONDS = 600
REMEMBERED_SECONDS = 3600
EDITS_KEPT = 500
"""How many edits, and how many conflicts, are kept for each agent."""
_LISTED = 5
_AGAIN = "If it must be made anyway, try it again: it will go through, and the operator will see."


class Conflict(NamedTuple):
    """A file that an agent is about to edit, and that another agent holds or has just edited."""

    path: str
    other: str
    task_id: int | None
    """The other agent's task that holds the file. `None` if that agent has only edited the file."""
    edited_ago: float = 0.0
    own_worktree: str | None = None
    """The agent's own worktree, if the trouble is that the file is outside it."""


class Collision(NamedTuple):
    """Two agents, and the files that one of them edited despite a conflict."""

    agents: tuple[str, ...]
    paths: Sequence[str]
    latest_at: float


def refusal(conflicts: Sequence[Conflict]) -> str:
    """Returns the text that refuses an edit. It names the peers, and quotes none of their words."""
    if stray := next((conflict for conflict in conflicts if conflict.own_worktree), None):
        return (
            "[morse] This edit was not made: "
            f"{one_line(stray.path, 300)} is outside your worktree. "
            f"Edit your own copy, in {one_line(stray.own_worktree or '', 300)}. {_AGAIN}"
        )
    reasons = [
        f"{one_line(c.path, 200)} is held by {c.other}'s task {c.task_id}"
        if c.task_id
        else f"{c.other} edited {one_line(c.path, 200)} here {c.edited_ago // 60 + 1:.0f} min ago"
        for c in conflicts[:_LISTED]
    ]
    more = f", and {len(conflicts) - _LISTED} more" if len(conflicts) > _LISTED else ""
    others = " or ".join(dict.fromkeys(conflict.other for conflict in conflicts[:_LISTED]))
    return (
        f"[morse] This edit was not made: {'; '.join(reasons)}{more}. Ask {others} first. {_AGAIN}"
    )


def listed_patterns(paths: str | Iterable[str]) -> list[str]:
    """Returns the patterns as a list. A text such as `[sku]/page.tsx` is a pattern, not JSON."""
    if isinstance(paths, str) and not paths.lstrip("[ \n").startswith(('"', "'", "]")):
        return [paths]
    return names.listed(paths)


def checked_pattern(text: str) -> str:
    """Returns the text as a gitignore pattern, with `./` and `..` resolved, or raises."""
    pattern = limits.checked_text("path", text, limits.LINE_CHARS).strip()
    sign, path = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if {".", ".."} & set(path.split("/")):
        inside = posixpath.normpath(path.lstrip("/"))
        if inside.split("/")[0] == "..":
            raise InputError(f"'{one_line(text, 80)}' is outside the repository. Leave it out.")
        path = "**" if inside == "." else f"/{inside}{'/' if path.endswith('/') else ''}"
    if path.replace("**", "*").count("*") > limits.PATTERN_WILDCARDS:
        raise InputError(f"The limit is {limits.PATTERN_WILDCARDS} wildcards in a path.")
    if path.replace("\\\\", "").endswith("\\") or (sign and not path):
        raise InputError(f"'{one_line(text, 80)}' is not a gitignore pattern.")
    return sign + path
