"""One column of the board: a card for each task in one state."""

from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from morse_core.types.tasks import Task, TaskState
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, inert_line, joined, spread, wrap
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.formatting import ago

_FEWEST_ROWS_FOR_GAPS = 16


class TaskColumn(ItemList[Task]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "screen.column(-1)", "Previous column", show=False),
        Binding("right,l", "screen.column(1)", "Next column", show=False),
    ]

    @dataclass
    class Chosen(Message):
        task: Task

    def __init__(self, state: TaskState) -> None:
        super().__init__()
        self.state, self.now = state, 0.0
        self.stalled: set[str | None] = set()
        """The thread ids of the tasks that are stalled."""
        self._is_finished = state in ("done", "cancelled")
        self.add_class(f"-{state}")

    def show(self, found: list[Task], *, has_older: bool) -> None:
        """Shows the tasks of this column: in the given order, or latest first if finished."""
        own = [task for task in found if task.state == self.state]
        if self._is_finished:
            own.sort(key=lambda task: (task.changed_at, task.id), reverse=True)
        count = f" · {len(own):,}{'+' * (has_older and self._is_finished)}" if own else ""
        title = f"{task_marks.STATE_MARKS[self.state]} {self.state.capitalize()}{count}"
        if title != self.border_title:
            self.border_title = title
        self.set_items(own)

    def identify(self, item: Task) -> int:
        return item.id

    def choose(self, item: Task) -> None:
        self.post_message(self.Chosen(item))

    def on_focus(self, _: events.Focus) -> None:
        self.action_step(0)

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("None.", colors.faint)]

    def height_of(self, item: Task, width: int) -> int:
        if self._is_compact:
            return 2
        return 3 + (cell_len(item.title) > width) + bool(item.waits_on)

    def draw(self, item: Task, width: int, colors: ColorScheme) -> list[Line]:
        style = {"done": colors.soft, "cancelled": colors.faint}.get(item.state, colors.strong)
        title = inert_line(item.title)
        lines = [[Segment(title, style)]]
        if not self._is_compact and cell_len(item.title) > self.item_width:
            first, *rest = wrap(Text(title[: 3 * width], style), self.item_width)
            lines = [first, joined(rest, Segment(" "))]
        who, waits = task_marks.who(item, colors), task_marks.numbers(item.waits_on)
        if waits and self._is_compact:
            who = [Segment(f"on {waits}", colors.warn)]
        stall = [Segment(f"{marks.STALL_MARK} ", colors.warn)] * (item.thread_id in self.stalled)
        age = Segment(ago(self.now - item.changed_at), colors.faint)
        right = task_marks.landing(item, colors) or [*stall, age]
        lines.append(spread([Segment(f"#{item.id} ", colors.faint), *who], right, width))
        if waits and not self._is_compact:
            lines.append([Segment("waits on ", colors.faint), Segment(waits, colors.warn)])
        return lines

    @property
    def _is_compact(self) -> bool:
        return self.size.height < _FEWEST_ROWS_FOR_GAPS
