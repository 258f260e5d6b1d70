"""The values that the mailbox hands out. Times are seconds since the epoch."""

from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["message", "ask", "reply", "broadcast", "system"]
State = Literal["delivered", "read", "replied"]
Status = Literal["idle", "working", "blocked", "done"]
Presence = Literal["parked", "busy", "offline"]
Outcome = Literal["replied", "interrupted", "timeout"]
Reason = Literal["duplicate", "muted", "offline", "rate_limited", "coalesced"]
Verdict = Literal["conversation", "noticed", "pulled", "pending", Reason]

STATUSES: tuple[Status, ...] = get_args(Status)
PRESENCES: tuple[Presence, ...] = get_args(Presence)
"""From most to least available."""
REASONS: tuple[Reason, ...] = get_args(Reason)


@dataclass(frozen=True, kw_only=True)
class Message:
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


@dataclass(frozen=True, kw_only=True)
class Sent:
    id: int
    thread_id: str
    to: tuple[str, ...]
    warning: str | None = None


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
class Agent:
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

    @property
    def online(self) -> bool:
        return self.presence != "offline"

    @property
    def still_working(self) -> bool:
        return self.online and self.status != "done" and not self.is_operator


@dataclass(frozen=True, kw_only=True)
class Mute:
    sender: str | None
    thread_id: str | None
    minutes: float
    """How long is left."""


@dataclass(frozen=True, kw_only=True)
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
