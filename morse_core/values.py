"""The plain values that the service takes and returns, other than the public ones in `model`."""

import math
from typing import NamedTuple

from morse_core import limits, names
from morse_core.model import Agent, Counters, Kind, Message, Receipt, Verdict
from morse_core.rules.stalls import Stall


class Draft(NamedTuple):
    to: names.Address | None
    """`None` for a reply that goes to whoever the thread suggests."""
    body: str
    subject: str | None = None
    thread: int | None = None
    reply_to: int | None = None
    ask: bool = False
    queue: bool = False


class HandoverKey(NamedTuple):
    """One call that can receive mail."""

    token: str
    number: int
    size: int | None


class Filter(NamedTuple):
    """Which messages to show. Each field that is set narrows the choice."""

    agent: str | None = None
    """From or to this agent. With `verdict` or `unread`: to it."""
    thread: int | None = None
    kind: Kind | None = None
    verdict: Verdict | None = None
    unread: bool = False
    query: str | None = None


class IdRange(NamedTuple):
    """The `limit` ids just after `after` if that is set, else the last before `before`."""

    limit: int
    before: int | None = None
    after: int | None = None


def latest(limit: int) -> IdRange:
    return IdRange(int(limits.checked_number("limit", limit, limits.HISTORY)))


class Pulse(NamedTuple):
    """Deliveries and notices in each minute of the last hour, oldest first."""

    mail: list[int]
    notices: list[int]


class RoomSummary(NamedTuple):
    name: str
    agents: int
    unread: int
    """Mail waiting for the operator."""
    last_at: float | None


class Entry(NamedTuple):
    message: Message
    receipts: list[Receipt]


class Extent(NamedTuple):
    """The ids of a room's first and last message, or zeros."""

    first: int = 0
    last: int = 0
    edition: tuple[int, ...] = ()
    """Stays the same for as long as every message that has been seen is still there."""
    store: int = 0
    """Changes when the store is replaced, and its ids start again."""


class Overview(NamedTuple):
    room: str
    now: float
    agents: list[Agent]
    converged: bool
    stalls: list[Stall]
    counters: Counters
    pulse: Pulse


class Plan(NamedTuple):
    room: str
    messages: int
    unread: int
    agents: list[str]
    cutoff: float | None
    up_to: int

    @property
    def is_reset(self) -> bool:
        return self.cutoff is None


class Deleted(NamedTuple):
    messages: int
    freed_bytes: int


class Standing(NamedTuple):
    """What each of a member's calls reports, beside its result."""

    room: str | None
    """`None` until the first call."""
    name: str
    unread: int


class Process(NamedTuple):
    pid: int
    started: float
    """No earlier than its start, so that a later process with the same id is told apart."""


class NotYet(NamedTuple):
    """What a check returns to go on waiting."""

    look_again_in: float = math.inf
