"""Holds a few hundred messages of the log, and works out which rows are on the screen.

A position is a message and a row within that message. It therefore stays valid when messages are
added or dropped at either end, and when text is rewrapped. Only rows in use are measured.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from morse_core.types.mail import Message, Receipt
from morse_core.types.tasks import Task
from morse_tui.dashboard.panes.log import comings

MOST_GROUPS = 300
# Without a limit, a million copies would all have to be fetched to fill one row.
MOST_REPEATS = 1000


@dataclass(eq=False)
class MessageGroup:
    """A message, or a run that the log shows once: of copies, or of joins and departures."""

    first_id: int
    message: Message
    """The latest message of the run. It is read last, so its receipt stands for the run."""
    count: int = 1
    opens_day: bool = False
    follows_left_off: bool = False
    receipts: list[Receipt] = field(default_factory=list)
    task: Task | None = None
    answer: Message | None = None
    """The answer to an ask that a search found, unless the search found the answer too."""
    moves: list[str] = field(default_factory=list)
    """The lines of a run of joins and departures, oldest first."""
    _summary: tuple[int, Message] | None = None

    @classmethod
    def of(cls, message: Message) -> "MessageGroup":
        moves = [message.body] if comings.is_coming_or_going(message) else []
        return cls(message.id, message, moves=moves)

    @property
    def shown(self) -> tuple[Message, int]:
        """Returns the message to draw, and how many copies of it to tell of."""
        if len(self.moves) < 2:
            return self.message, self.count
        if self._summary is None or self._summary[0] != self.count:
            self._summary = self.count, replace(self.message, body=comings.summary(self.moves))
        return self._summary[1], 1


class GroupRow(NamedTuple):
    group: MessageGroup
    row: int


class Window:
    def __init__(self, rows_of: Callable[[MessageGroup], int]) -> None:
        self.groups: list[MessageGroup] = []
        self.has_earlier = self.has_later = False
        self.height = 1
        self._left_off: int | None = None
        self.top: tuple[int, int] | None = None
        """The top of the screen, or `None` while following new messages.

        It is a group's first id, and a negative row counted from the end of that group.
        """
        self._rows_of = rows_of

    @property
    def following(self) -> bool:
        return self.top is None

    def mark_left_off(self, message_id: int | None) -> None:
        if message_id != self._left_off:
            self._left_off = message_id
            self._mark_breaks()

    def append(self, messages: Iterable[Message]) -> None:
        for message in messages:
            last = self.groups[-1] if self.groups else None
            if last and _continues(last, message):
                last.message, last.count, last.receipts = message, last.count + 1, []
                if last.moves:
                    last.moves.append(message.body)
            else:
                self.groups.append(MessageGroup.of(message))
        self._mark_breaks()

    def prepend(self, messages: list[Message]) -> None:
        for message in reversed(messages):
            if self.groups and _continues(self.groups[0], message):
                self.groups[0].first_id = message.id
                self.groups[0].count += 1
                if self.groups[0].moves:
                    self.groups[0].moves.insert(0, message.body)
            else:
                self.groups.insert(0, MessageGroup.of(message))
        self._mark_breaks()

    def trim(self) -> None:
        """Drops the groups furthest from the screen, to bound memory."""
        if len(self.groups) <= MOST_GROUPS:
            return
        shown = self.shown()
        most = max(MOST_GROUPS, 3 * self.height)
        middle = (shown.start + shown.stop) // 2
        start = max(0, min(middle - most // 2, len(self.groups) - most))
        self.has_earlier |= start > 0
        self.has_later |= start + most < len(self.groups)
        self.groups = self.groups[start : start + most]

    def index(self, message_id: int) -> int:
        """Returns the index of the first group at or after this message, or else of the last."""
        found = bisect_left(self.groups, message_id, key=lambda group: group.message.id)
        return min(found, len(self.groups) - 1)

    def visible(self) -> list[GroupRow]:
        group_rows = list(islice(self._down_from(*self._top()), self.height)) if self.groups else []
        return group_rows if len(group_rows) == self.height else self._last_page()

    def shown(self) -> range:
        """Returns the indices of the groups on the screen."""
        group_rows = self.visible()
        if not group_rows:
            return range(0)
        return range(
            self.index(group_rows[0].group.first_id), self.index(group_rows[-1].group.first_id) + 1
        )

    def hold(self) -> None:
        """Stops following, and pins the row that is now at the top of the screen."""
        if group_rows := self.visible():
            self._put_top(group_rows[0])

    def scroll(self, rows: int) -> None:
        if not (group_rows := self.visible()):
            return
        walk = self._down_from if rows > 0 else self._up_from
        start = walk(self.index(group_rows[0].group.first_id), group_rows[0].row)
        self._put_top(list(islice(start, abs(rows) + 1))[-1])
        self.hold()

    @property
    def at_end(self) -> bool:
        return not self.has_later and self.visible()[:1] == self._last_page()[:1]

    def reveal(self, index: int, *, centred: bool = False) -> None:
        """Stops following, and scrolls just far enough to show this group whole."""
        group, group_rows = self.groups[index], self.visible()
        last_row = self._rows_of(group) - 1
        if centred:
            self._put_top(list(islice(self._up_from(index, 0), self.height // 2 + 1))[-1])
        elif GroupRow(group, 0) in group_rows and GroupRow(group, last_row) in group_rows:
            self._put_top(group_rows[0])
        elif group.first_id <= group_rows[0].group.first_id:
            self._put_top(GroupRow(group, 0))
        else:
            self._put_top(list(islice(self._up_from(index, last_row), self.height))[-1])

    def _top(self) -> tuple[int, int]:
        if self.top is None:
            return len(self.groups), 0
        index = self.index(self.top[0])
        return index, max(0, self._rows_of(self.groups[index]) + self.top[1])

    def _put_top(self, group_row: GroupRow) -> None:
        # Counted from the group's end, which stays put when a day break is added above it.
        self.top = group_row.group.first_id, group_row.row - self._rows_of(group_row.group)

    def _last_page(self) -> list[GroupRow]:
        if not self.groups:
            return []
        end = self._up_from(len(self.groups) - 1, self._rows_of(self.groups[-1]) - 1)
        return list(islice(end, self.height))[::-1]

    def _down_from(self, index: int, row: int) -> Iterator[GroupRow]:
        for group in self.groups[index:]:
            yield from (GroupRow(group, n) for n in range(row, self._rows_of(group)))
            row = 0

    def _up_from(self, index: int, row: int) -> Iterator[GroupRow]:
        for n, group in enumerate(self.groups[index::-1]):
            last = self._rows_of(group) - 1 if n else row
            yield from (GroupRow(group, n) for n in range(last, -1, -1))

    def _mark_breaks(self) -> None:
        """Marks the groups that start a new day, and the first group after the left-off line."""
        days = [_day(group.message) for group in self.groups]
        for index, group in enumerate(self.groups):
            group.opens_day = days[index] != days[index - 1] if index else not self.has_earlier
            group.follows_left_off = False
        if self._left_off is not None and self.groups:
            first_new = self.groups[index := self.index(self._left_off + 1)]
            is_known = index > 0 or not self.has_earlier
            first_new.follows_left_off = is_known and first_new.message.id > self._left_off


def _continues(group: MessageGroup, message: Message) -> bool:
    def content(m: Message) -> object:
        return (
            m.sender,
            m.person,
            m.to,
            m.kind,
            m.subject,
            m.body,
            m.kind == "reply" and m.thread_id,
        )

    whole = not message.cut and not group.message.cut
    is_move = bool(group.moves) and comings.is_coming_or_going(message)
    is_alike = is_move or content(group.message) == content(message)
    same = is_alike and _day(group.message) == _day(message)
    return whole and same and message.kind not in ("ask", "task") and group.count < MOST_REPEATS


def _day(message: Message) -> tuple[int, ...]:
    return time.localtime(message.at)[:3]
