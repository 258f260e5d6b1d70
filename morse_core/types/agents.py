"""Agents: their profiles, presence and status."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from morse_core import limits, names
from morse_core.text import one_line
from morse_core.types.code import Changes

Status = Literal["idle", "working", "blocked", "done"]
Presence = Literal["parked", "busy", "offline"]
StopState = Literal["asked", "obeyed"]
Problem = Literal["permission", "error"]
Activity = Literal["crashed", "stopped", "offline", "stuck", "waiting", "working", "idle"]
"""The one state that people see for an agent: the first of these that applies."""
STATUSES: tuple[Status, ...] = get_args(Status)
PRESENCES: tuple[Presence, ...] = get_args(Presence)
"""They are in order, from most to least available."""


class Profile(NamedTuple):
    """What an agent says of itself. `None` leaves a stored value as it is."""

    role: str | None = None
    description: str | None = None
    skills: tuple[str, ...] | None = None
    harness: str | None = None
    worktree: str | None = None
    branch: str | None = None
    started_by: str | None = None

    @classmethod
    def checked(
        cls,
        role: str | None = None,
        description: str | None = None,
        skills: str | Iterable[str] | None = None,
        harness: str | None = None,
    ) -> "Profile":
        """Returns a profile of these values, or raises an error if one is past its limit."""
        return cls(
            role and limits.checked_text("role", role, limits.LINE_CHARS),
            description
            and limits.checked_text("description", description, limits.DESCRIPTION_CHARS),
            None if skills is None else limits.checked_skills(names.listed(skills)),
            harness and one_line(harness, limits.NAME_CHARS),
        )

    def over(self, older: "Profile") -> "Profile":
        """Returns `older` with each field that this profile gives replaced."""
        return older._replace(**{k: v for k, v in self._asdict().items() if v is not None})


class Usage(NamedTuple):
    """What an agent has used, by its harness's word. A figure that was never told is `None`."""

    input: int | None = None
    """The tokens sent to the model, apart from those that were read from its cache."""
    output: int | None = None
    cached: int | None = None
    context: int | None = None
    """The tokens in its conversation now, of the `window` that the model takes."""
    window: int | None = None
    cost: float | None = None
    """The harness's own figure, in US dollars. Morse keeps no prices."""

    @classmethod
    def total(cls, parts: Iterable["Usage | None"]) -> "Usage":
        """Returns the sum of the tokens and the cost. Contexts do not add up, and are left out."""
        sums: dict[str, Any] = {}
        for part in filter(None, parts):
            for name in ("input", "output", "cached", "cost"):
                if (figure := getattr(part, name)) is not None:
                    sums[name] = sums.get(name, 0) + figure
        return cls(**sums)


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One entry of the roster."""

    name: str
    presence: Presence
    status: Status
    note: str | None = None
    role: str | None = None
    description: str | None = None
    skills: tuple[str, ...] = ()
    harness: str | None = None
    awaiting: tuple[str, ...] = ()
    """The names whose answer it is parked for. Its status reads `blocked` meanwhile."""
    unread: int = 0
    notices: int = 0
    """How many notices it has had in the last 60 seconds."""
    seen_at: float = 0.0
    is_operator: bool = False
    stop: StopState | None = None
    """`asked` until it has been told of the stop, then `obeyed`."""
    stop_note: str | None = None
    problem: Problem | None = None
    """Its harness is at a permission prompt, or its last turn ended on an error."""
    tasks: tuple[int, ...] = ()
    """The ids of the tasks that it has taken and not finished."""
    branch: str | None = None
    worktree: str | None = None
    started_by: str | None = None
    """Who started it with `morse join --detach`."""
    changes: Changes | None = None
    """What its worktree has changed, as of its last turn's end."""
    activity: Activity = "idle"
    reason: str | None = None
    """The row under Needs you that concerns it, if there is one. It is safe to print."""
    waiting_on: tuple[str, ...] = ()
    """Whose answers or tasks it is `waiting` for."""
    turn_at: float | None = None
    """When the turn that it is in began, if its hooks have said."""
    usage: Usage | None = None
    last_words: str | None = None
    """The end of what it wrote in its own chat in its last turn. Only people are given this."""

    @property
    def online(self) -> bool:
        return self.presence != "offline"

    @property
    def still_working(self) -> bool:
        return self.online and self.status != "done" and not self.is_operator
