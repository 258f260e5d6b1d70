"""The plain values that the service takes and returns, other than the public ones in `model`."""

import itertools
import math
from typing import Literal, NamedTuple

from morse_core import limits, names
from morse_core.config.settings import Profile
from morse_core.model import (
    Agent,
    Counters,
    Kind,
    Message,
    Receipt,
    Sent,
    Stall,
    Status,
    Task,
    Verdict,
)


class Draft(NamedTuple):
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
    unfinished: bool = False
    """The query is still being typed, so its last word may be the start of one."""
    sender: str | None = None
    within: float | None = None
    """Written in the last so many seconds."""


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
    task: Task | None = None
    """As it stands now, if this message is its first."""


class Extent(NamedTuple):
    """The ids of a room's first and last message, or zeros."""

    first: int = 0
    last: int = 0
    edition: tuple[int, ...] = ()
    """Stays the same for as long as every message that has been seen is still there."""
    store: int = 0
    """Changes when the store is replaced, and its ids start again."""


class Question(NamedTuple):
    """An open ask to a person."""

    room: str
    message: Message
    """With only the start of its body."""
    is_read: bool

    @property
    def id(self) -> str:
        """What `dismiss` takes, in the question's room."""
        return self.message.thread_id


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


class Overview(NamedTuple):
    room: str
    now: float
    agents: list[Agent]
    converged: bool
    stalls: list[Stall]
    counters: Counters
    pulse: Pulse
    questions: list[Question]
    """Of every room, oldest first."""
    elsewhere: list[Stall]
    """The stalls of other rooms."""
    unfinished_tasks: int
    overlaps: list[FileUse]

    @property
    def needs(self) -> list[Question | Stall]:
        """Everything that needs a person. All is well only when this is empty."""
        return [*self.questions, *self.stalls, *self.elsewhere]


class LeftOff(NamedTuple):
    """The last message that the person had on the screen, and when. Zeros if they never looked."""

    message_id: int = 0
    at: float = 0.0


class StatusChange(NamedTuple):
    agent: str
    at: float
    status: Status
    note: str | None


class BusyThread(NamedTuple):
    first: Message
    """With only the start of its body."""
    messages: int
    writers: list[str]


class Digest(NamedTuple):
    """What has happened in a room since a moment, and what needs a person now."""

    since: float
    overview: Overview
    messages: int
    changes: list[StatusChange]
    """Oldest first. The store keeps each agent's last hundred."""
    threads: list[BusyThread]
    """The busiest first."""
    tasks: list[Task]
    """Those that were finished or cancelled: the latest 200, in that order."""


class Found(NamedTuple):
    room: str
    message: Message


class Resumed(NamedTuple):
    agents: list[str]
    """Those that had been stopped."""
    sent: Sent | None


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


class Restored(NamedTuple):
    messages: int
    replaced: str | None
    """Where the store that it replaced is kept."""


class NewToken(NamedTuple):
    name: str
    digest: str
    """The token's hash. The token itself stays with whoever made it."""
    is_person: bool = False
    all_rooms: bool = False
    seconds: float | None = None
    purpose: str | None = None
    """It replaces an earlier token with the same name, room and purpose."""


class Token(NamedTuple):
    id: int
    name: str
    is_person: bool
    room: str | None
    """`None` for all rooms."""
    helper_of: str | None
    created_at: float
    expires_at: float | None
    used_at: float | None
    issued_by: str | None
    """The person who issued it through a server. To its agent, `operator` means them."""


class MemberSpec(NamedTuple):
    """Enough to make a participant, so that a server need not remember one that reconnects."""

    number: int
    kind: Literal["holder", "command", "dashboard"]
    name: str | None
    profile: Profile
    follow_roster: bool = False
    typed: bool = False
    kept: tuple[int, ...] = ()
    """Its latest handovers that arrived, which an earlier server may not have written down."""
    undecided: tuple[int, ...] = ()
    """Handovers whose mail it has, and has yet to keep or give back."""


class Standing(NamedTuple):
    """What each of a member's calls reports, beside its result."""

    room: str | None
    """`None` until the first call."""
    name: str
    unread: int
    stopped: str | bool = False
    """While it is stopped: the note, or `True`."""
    joined_as_new: str | None = None
    """If a call of this connection put a new name on the roster: a sentence that says so."""


class Process(NamedTuple):
    pid: int
    started: float
    """No earlier than its start, so that a later process with the same id is told apart."""


class NotYet(NamedTuple):
    """What a check returns to go on waiting."""

    look_again_in: float = math.inf
