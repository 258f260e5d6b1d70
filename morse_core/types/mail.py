"""Messages, their receipts, and the results of sending and waiting."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from morse_core import names
from morse_core.types.agents import Presence

Kind = Literal["message", "ask", "reply", "broadcast", "system", "task"]
State = Literal["delivered", "read", "replied"]
Outcome = Literal["replied", "interrupted", "timeout"]
Reason = Literal["duplicate", "muted", "offline", "rate_limited", "coalesced", "stopped"]
Verdict = Literal["conversation", "noticed", "pulled", "pending", Reason]
REASONS: tuple[Reason, ...] = get_args(Reason)


@dataclass(frozen=True, kw_only=True)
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
    """The reader's messages that the sender had not yet seen. Only handed-over mail has this."""


@dataclass(frozen=True, kw_only=True)
class Sent:
    """A message that has been filed."""

    id: int
    thread_id: str
    to: tuple[str, ...]
    warning: str | None = None
    crossed: tuple[int, ...] = ()
    """The latest messages from its recipients that the sender had not yet seen, oldest first."""


@dataclass(frozen=True, kw_only=True)
class Wake:
    """How a park ended."""

    inbox: tuple[Message, ...] = ()
    converged: bool = False
    """The room's work ended during the park."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """How an ask, or a wait on its thread, ended."""

    outcome: Outcome
    thread_id: str
    reply: Message | None = None
    inbox: tuple[Message, ...] = ()
    """Other mail, which is now read."""
    receipt: State | None = None
    """How far the question got, if there is no reply."""
    presence: Presence | None = None
    """The presence of whoever was asked, if there is no reply."""
    crossed: tuple[int, ...] = ()
    """The recipient's messages that the asker had not seen when this call filed the question."""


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
    crossed: tuple[int, ...] = ()
    """The recipient's messages that the sender had not seen when it wrote this."""
    urgent: bool = False
    """It was sent to cut in between two tool calls."""


@dataclass(frozen=True, kw_only=True)
class Mute:
    """A sender or a thread whose chatter brings no notice."""

    sender: str | None
    thread_id: str | None
    minutes: float
    """How long is left."""


@dataclass(frozen=True, kw_only=True)
class Counters:
    """A room's deliveries, counted by what became of each.

    deliveries = conversation + noticed + pulled + pending + sum(suppressed)
    """

    deliveries: int
    conversation: int
    noticed: int
    pulled: int
    pending: int
    suppressed: dict[Reason, int]
    notices: int
    presence_lines: int
    agents: dict[str, "Counters"]
    """The same figures for each recipient. In a recipient's own figures, this is empty."""


class Draft(NamedTuple):
    """A message that has yet to be filed."""

    to: names.Address | None
    """`None` for a reply that goes to whoever the thread suggests."""
    body: str
    subject: str | None = None
    thread: int | None = None
    reply_to: int | None = None
    ask: bool = False
    queue: bool = False
    urgent: bool = False
    person: bool = False
    conversation: bool = False
    """It is conversation whatever it says, as what is typed in the dashboard is."""
    wakes: tuple[str, ...] = ()
    """Recipients for whom it is conversation: it ends their stop, or a task of theirs."""


class HandoverKey(NamedTuple):
    """Identifies one call that can take mail, and says how many bytes its result has for it."""

    session_id: str
    number: int
    size: int | None


class Resumed(NamedTuple):
    """The result of resuming agents."""

    agents: list[str]
    """The agents that had been stopped."""
    sent: Sent | None


def has_mail(result: Answer | Wake | list[Message]) -> bool:
    """Returns whether a call's result holds any mail."""
    inbox = result if isinstance(result, list) else result.inbox
    return bool(inbox or (isinstance(result, Answer) and result.reply))
