"""How a room stands, and what in it needs a person."""

from typing import Literal, NamedTuple

from morse_core.types.agents import Agent, Status, Usage
from morse_core.types.log import Entry
from morse_core.types.mail import Counters, Message
from morse_core.types.tasks import FileUse, Task

StallKind = Literal[
    "locked",
    "permission",
    "error",
    "blocked",
    "silent",
    "cycle",
    "offline",
    "died",
    "task",
    "unanswered",
    "review",
    "collision",
    "loop",
    "pile",
    "ceiling",
]
"""The kinds are in order, from most to least urgent."""


class Stall(NamedTuple):
    """Something that is stuck, and needs a person."""

    kind: StallKind
    agents: tuple[str, ...]
    thread_id: str | None
    text: str
    """One line, safe to print."""
    room: str = ""
    facts: str = ""
    """A dismissal holds for as long as this stays the same."""

    @property
    def id(self) -> str:
        """The id that `dismiss` takes. It stays the same if the stall's numbers or chain grow."""
        subjects = self.agents if self.kind in ("loop", "cycle", "collision") else self.agents[-1:]
        return ":".join(filter(None, (self.kind, *subjects, self.thread_id)))

    @property
    def key(self) -> tuple[object, ...]:
        return self.room, self.id


class Question(NamedTuple):
    """An open ask to a person."""

    room: str
    message: Message
    """The question, with only the start of its body."""
    is_read: bool

    @property
    def id(self) -> str:
        """The id that `dismiss` takes, in the question's room."""
        return self.message.thread_id


class Pulse(NamedTuple):
    """Deliveries and notices in each minute of the last hour, oldest first."""

    mail: list[int]
    notices: list[int]


class RoomSummary(NamedTuple):
    """One line of the list of rooms."""

    name: str
    agents: int
    unread: int
    """Mail waiting for the operator."""
    last_at: float | None


class Overview(NamedTuple):
    """How a room stands at one moment, and what needs a person in any room."""

    room: str
    now: float
    agents: list[Agent]
    converged: bool
    stalls: list[Stall]
    counters: Counters
    pulse: Pulse
    questions: list[Question]
    """The open questions of every room, oldest first."""
    elsewhere: list[Stall]
    """The stalls of other rooms."""
    unfinished_tasks: int
    overlaps: list[FileUse]

    @property
    def needs(self) -> list[Question | Stall]:
        """Everything that needs a person. All is well only when this is empty."""
        return [*self.questions, *self.stalls, *self.elsewhere]


class Outlook(NamedTuple):
    """What a dashboard shows beside the log, all as of one moment."""

    overview: Overview
    unread: list[Entry]
    """The person's latest unread mail, oldest first."""
    rooms: list[RoomSummary]
    has_young_prompt: bool
    """Whether a permission prompt, in any room, will soon become a stall with no further write."""


class LeftOff(NamedTuple):
    """The last message that the person had on the screen, and when. Zeros if they never looked."""

    message_id: int = 0
    at: float = 0.0


class StatusChange(NamedTuple):
    """One change of an agent's status."""

    agent: str
    at: float
    status: Status
    note: str | None


class BusyThread(NamedTuple):
    """A thread, and how many messages it has had in the time that a digest covers."""

    first: Message
    """The thread's first message, with only the start of its body."""
    messages: int
    writers: list[str]


class Digest(NamedTuple):
    """What has happened in a room since a moment, and what needs a person now."""

    since: float
    overview: Overview
    messages: int
    changes: list[StatusChange]
    """The changes, oldest first. The store keeps each agent's last hundred."""
    threads: list[BusyThread]
    """The busiest threads, busiest first."""
    tasks: list[Task]
    """The latest 200 tasks that were finished or cancelled, oldest first."""

    @property
    def usage(self) -> Usage:
        """What all the room's agents have used, since they first joined."""
        return Usage.total(agent.usage for agent in self.overview.agents)
