"""The values that the mailbox hands out. Times are seconds since the epoch."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar, dataclass_transform, get_args

T = TypeVar("T")

Kind = Literal["message", "ask", "reply", "broadcast", "system", "task"]
State = Literal["delivered", "read", "replied"]
Status = Literal["idle", "working", "blocked", "done"]
Presence = Literal["parked", "busy", "offline"]
Outcome = Literal["replied", "interrupted", "timeout"]
Reason = Literal["duplicate", "muted", "offline", "rate_limited", "coalesced", "stopped"]
Verdict = Literal["conversation", "noticed", "pulled", "pending", Reason]
TaskState = Literal["waiting", "open", "taken", "done", "cancelled"]
StopState = Literal["asked", "obeyed"]
Problem = Literal["permission", "error"]
StallKind = Literal[
    "locked",
    "permission",
    "error",
    "blocked",
    "cycle",
    "offline",
    "died",
    "task",
    "unanswered",
    "collision",
    "loop",
    "pile",
    "ceiling",
]
"""From most to least urgent."""

STATUSES: tuple[Status, ...] = get_args(Status)
PRESENCES: tuple[Presence, ...] = get_args(Presence)
"""From most to least available."""
REASONS: tuple[Reason, ...] = get_args(Reason)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def _frozen_dataclass(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True, kw_only=True)`, but a third quicker to import, for the hooks.

    `dataclass` would compile these three methods anew for each class. Give the class a docstring
    too, or `dataclass` takes time to make one up.
    """
    names = tuple(cls.__annotations__)
    values = attrgetter(*names)

    def __repr__(self: T) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__qualname__}({shown})"

    def __eq__(self: T, other: object) -> Any:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    def __hash__(self: T) -> int:
        return hash(values(self))

    for method in (__repr__, __eq__, __hash__):
        setattr(cls, method.__name__, method)
    return dataclass(frozen=True, kw_only=True, repr=False, eq=False)(cls)


@_frozen_dataclass
class Message:
    """One entry of a room's log."""

    id: int
    thread_id: str
    sender: str
    kind: Kind
    body: str
    to: tuple[str, ...]
    """The recipients, or `("all",)` when it went to everyone."""
    subject: str | None
    at: float
    reply_to: int | None = None
    repeats: int = 1
    """How many identical unread copies this entry stands for."""
    inlined: bool = False
    """Its text was already quoted in a notice."""
    redelivered: bool = False
    """It was handed over before, and may not have arrived."""
    cut: int = 0
    """How many characters of the body were left off."""
    person: bool = False
    """A person typed it. A script's mail under the person's name does not have this."""
    crossed: tuple[int, ...] = ()
    """On mail that was handed over: the reader's messages that its sender had not yet seen."""


@_frozen_dataclass
class Sent:
    """A message that has been filed."""

    id: int
    thread_id: str
    to: tuple[str, ...]
    warning: str | None = None
    crossed: tuple[int, ...] = ()
    """The latest messages from its recipients that the sender had not yet seen, oldest first."""


@_frozen_dataclass
class Wake:
    """How a park ended."""

    inbox: tuple[Message, ...] = ()
    converged: bool = False
    """The room's work ended during the park."""


@_frozen_dataclass
class Answer:
    """How an ask, or a wait on its thread, ended."""

    outcome: Outcome
    thread_id: str
    reply: Message | None = None
    inbox: tuple[Message, ...] = ()
    """Other mail, which is now read."""
    receipt: State | None = None
    """With no reply: how far the question got."""
    presence: Presence | None = None
    """With no reply: its recipient's presence."""
    crossed: tuple[int, ...] = ()
    """As in `Sent`, for the question that this call filed."""


@_frozen_dataclass
class Receipt:
    """How far one message has got with one recipient."""

    id: int
    to: str
    state: State
    inlined: bool
    verdict: Verdict
    held: Reason | None
    """Why the recipient has not been told yet."""
    delivered_at: float
    read_at: float | None
    replied_at: float | None
    crossed: tuple[int, ...] = ()
    """The recipient's messages that the sender had not seen when it wrote this."""
    urgent: bool = False
    """It was sent to cut in between two tool calls."""


@_frozen_dataclass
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
    """Whose answer it is parked for. Its status reads `blocked` meanwhile."""
    unread: int = 0
    notices: int = 0
    """Notices in the last 60 seconds."""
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

    @property
    def online(self) -> bool:
        return self.presence != "offline"

    @property
    def still_working(self) -> bool:
        return self.online and self.status != "done" and not self.is_operator


@_frozen_dataclass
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


@_frozen_dataclass
class Finished:
    """A task that has just been finished."""

    task: Task
    next: Task | None
    """One that the caller could take now."""


@_frozen_dataclass
class Mute:
    """A sender or a thread whose chatter brings no notice."""

    sender: str | None
    thread_id: str | None
    minutes: float
    """How long is left."""


@_frozen_dataclass
class Counters:
    """deliveries = conversation + noticed + pulled + pending + sum(suppressed)"""

    deliveries: int
    conversation: int
    noticed: int
    pulled: int
    pending: int
    suppressed: dict[Reason, int]
    notices: int
    presence_lines: int
    agents: dict[str, "Counters"]
    """The same figures for each recipient. Empty within an agent's own."""


class Stall(NamedTuple):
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
        """What `dismiss` takes. It stays the same if the stall's numbers or its chain grow."""
        subjects = self.agents if self.kind in ("loop", "cycle", "collision") else self.agents[-1:]
        return ":".join(filter(None, (self.kind, *subjects, self.thread_id)))

    @property
    def key(self) -> tuple[object, ...]:
        return self.room, self.id


def has_mail(result: Answer | Wake | list[Message]) -> bool:
    inbox = result if isinstance(result, list) else result.inbox
    return bool(inbox or (isinstance(result, Answer) and result.reply))
