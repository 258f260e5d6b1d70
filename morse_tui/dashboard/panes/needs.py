"""The Needs you pane: every room's questions for the person, then stalls, then unread mail."""

import math
import time
from collections.abc import Hashable, Sequence

from rich.segment import Segment

from morse_core.types.log import Entry, Filter
from morse_core.types.overview import Question, Stall
from morse_tui.dashboard.events import Destination, GoTo
from morse_tui.dashboard.state.snapshot import Need, Snapshot, identity
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import (
    Line,
    as_text,
    clip,
    inert_line,
    joined,
    width_of,
    wrap,
)
from morse_tui.dashboard.widgets.item_list import ItemList

LOOKING_SECONDS = 1.0
"""How long a row must have kept its place before a key may act on it."""
_SERIOUS_STALLS = ("locked", "permission", "error", "cycle", "offline", "died")
_ROOM_WIDTH = 14


class NeedsYou(ItemList[Need]):
    BORDER_TITLE = "Needs you"

    def __init__(self) -> None:
        super().__init__()
        self._room, self._count = "", 0
        self._at_prompt: str | None = None
        """An agent at a permission prompt, which gets a row only once it has waited a while."""
        self.dealt_with: set[Hashable] = set()
        """The identities of the rows that the person acted on, and so expects to go."""
        self._moved_at, self._moved_from = -math.inf, 0

    @property
    def has_just_moved(self) -> bool:
        """Whether the chosen row took another's place too lately for the person to have seen it."""
        is_recent = time.monotonic() - self._moved_at < LOOKING_SECONDS
        return is_recent and self.cursor >= self._moved_from

    def go_on_from(self, need: Need) -> None:
        """Moves the cursor to the next row, if it is on a need that has been dealt with."""
        self.dealt_with.add(identity(need))
        if self.current and identity(self.current) == identity(need):
            self.action_step(1)

    def height_of(self, item: Need, width: int) -> int:
        return 1 if width_of(words(item, self._room, colors_of(self))) + 2 <= width else 2

    def show(self, snapshot: Snapshot) -> None:
        if (count := snapshot.total) != self._count:
            self._count = count
            self.border_title = f"Needs you · {count:,}" if count else "Needs you"
            self.set_class(bool(count), "-wanted")
        self._room = snapshot.overview.room
        asking = (agent for agent in snapshot.overview.agents if agent.problem == "permission")
        if (name := next((agent.name for agent in asking), None)) != self._at_prompt:
            self._at_prompt = name
            self.refresh()
        self._follow_rows(snapshot.needs)

    def _follow_rows(self, needs: Sequence[Need]) -> None:
        """Replaces the rows, keeps the cursor on its row, and notes rows that changed places."""
        before, after = list(map(identity, self.items)), list(map(identity, needs))
        chosen, present = before[self.cursor] if before else None, set(after)
        expected = [one for one in before if one in present or one not in self.dealt_with]
        self.dealt_with &= present
        self.set_items(needs)
        if chosen in present:
            self.cursor = after.index(chosen)
            if self.has_focus:
                return
        pairs = enumerate(zip(expected, after, strict=False))
        moved_from = next((place for place, (old, new) in pairs if old != new), None)
        if moved_from is None and self.has_focus and chosen in expected:
            moved_from = self.cursor  # the last row went, so the cursor fell on the row above
        if moved_from is not None:
            self._moved_at, self._moved_from = time.monotonic(), moved_from

    def identify(self, item: Need) -> Hashable:
        return identity(item)

    def choose(self, item: Need) -> None:
        self.post_message(GoTo(destination(item)))

    def when_empty(self, colors: ColorScheme) -> Line:
        if self._at_prompt:
            return [Segment(f"{self._at_prompt} is at a permission prompt.", colors.soft)]
        return [Segment("✓ ", colors.good), Segment("Nothing needs you.", colors.soft)]

    def draw(self, item: Need, width: int, colors: ColorScheme) -> list[Line]:
        text = as_text(clip(words(item, self._room, colors), 3 * width))
        first, *rest = wrap(text, width - 2)
        return [[mark(item, colors), *first], [Segment("  "), *joined(rest, Segment(" "))]]


def destination(need: Need) -> Destination:
    if not isinstance(need, Stall):
        room = need.room if isinstance(need, Question) else None
        return Destination(room, need.message.thread_id, need.message.id)
    if need.kind == "review":
        return Destination(need.room, review_of=need.agents[0])
    if need.thread_id:
        return Destination(need.room, need.thread_id)
    agent = next(iter(need.agents), None)
    return Destination(need.room, chosen=Filter(agent=agent, unread=need.kind == "pile"))


def words(need: Need, here: str, colors: ColorScheme) -> Line:
    """Returns the text of a need's row. A need in another room starts with that room's name."""
    room = "" if isinstance(need, Entry) or need.room == here else need.room
    name = clip([Segment(room, colors.code)], _ROOM_WIDTH)
    lead = [*name, Segment(" › ", colors.faint)] if room else []
    if isinstance(need, Stall):
        parts = (
            [Segment(word, colors.agent(word) if word in need.agents else colors.text)]
            for word in inert_line(need.text).split(" ")
        )
        return [*lead, *joined(parts, Segment(" "))]
    message, is_read = need.message, isinstance(need, Question) and need.is_read
    return [
        *lead,
        Segment(f"{message.sender} ", colors.agent(message.sender)),
        Segment(
            inert_line(message.subject or message.body), colors.soft if is_read else colors.strong
        ),
    ]


def mark(need: Need, colors: ColorScheme) -> Segment:
    if isinstance(need, Stall) and need.kind == "review":
        return Segment(f"{task_marks.REVIEW_MARK} ", colors.strong + colors.accent)
    if isinstance(need, Stall):
        return Segment(
            f"{marks.STALL_MARK} ", colors.bad if need.kind in _SERIOUS_STALLS else colors.warn
        )
    return marks.kind("ask", colors) if isinstance(need, Question) else Segment("• ", colors.accent)
