"""How a stretch of a room's log is asked for and returned."""

from typing import NamedTuple

from morse_core import limits
from morse_core.types.mail import Kind, Message, Receipt, Verdict
from morse_core.types.tasks import Task


class Filter(NamedTuple):
    """Which messages to show. Each field that is set narrows the choice."""

    agent: str | None = None
    """Keeps mail from or to this agent; with `verdict` or `unread`, only mail to it."""
    thread: int | None = None
    kind: Kind | None = None
    verdict: Verdict | None = None
    unread: bool = False
    query: str | None = None
    unfinished: bool = False
    """The query is still being typed, so its last word may be the start of one."""
    sender: str | None = None
    within: float | None = None
    """Keeps mail that was written in the last so many seconds."""


class IdRange(NamedTuple):
    """The `limit` ids just after `after` if that is set, else the last before `before`."""

    limit: int
    before: int | None = None
    after: int | None = None


def latest(limit: int) -> IdRange:
    """Returns the range of the latest `limit` messages."""
    return IdRange(int(limits.checked_number("limit", limit, limits.HISTORY)))


class Entry(NamedTuple):
    """A message with its receipts, as the log shows it."""

    message: Message
    receipts: list[Receipt]
    task: Task | None = None
    """The task as it stands now, if this message began one."""


class Extent(NamedTuple):
    """The ids of a room's first and last message, or zeros."""

    first: int = 0
    last: int = 0
    edition: tuple[int, ...] = ()
    """Stays the same for as long as every message that has been seen is still there."""
    store: int = 0
    """Changes when the store is replaced, and its ids start again."""


class Found(NamedTuple):
    """A message that a search of all rooms found."""

    room: str
    message: Message
