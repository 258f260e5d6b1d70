"""The log widget. It draws only the rows on the screen, whatever the length of the history."""

from bisect import bisect_right
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message as Event
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from morse_core.service.interfaces import Queries
from morse_core.types.log import Filter
from morse_core.types.mail import Message
from morse_core.types.overview import LeftOff
from morse_core.types.tasks import Task
from morse_tui.dashboard.events import Destination, GoTo, UpdateNeeded
from morse_tui.dashboard.panes.log import empty
from morse_tui.dashboard.panes.log.pager import MOST_UNSEEN, Pager
from morse_tui.dashboard.panes.log.renderer import RowRenderer
from morse_tui.dashboard.panes.log.rows import MOST_BODY_ROWS
from morse_tui.dashboard.panes.log.window import GroupRow, MessageGroup, Window
from morse_tui.dashboard.themes import colors_of
from morse_tui.dashboard.widgets.selecting import selectable, selected_text

_WHEEL_ROWS = 3


class LogPane(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Earlier", show=False),
        Binding("down,j", "step(1)", "Later", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("left_square_bracket", "leap(-0.1)", "A tenth earlier", show=False),
        Binding("right_square_bracket", "leap(0.1)", "A tenth later", show=False),
        Binding("home", "first", "First", show=False),
        Binding("end", "follow", "Follow", show=False),
        Binding("enter", "open", "open"),
    ]

    class Moved(Event):
        """Reports that `caption` has changed."""

    class HistoryLost(Event):
        """Reports that the room was reset or pruned, or that the store was replaced."""

    def __init__(self) -> None:
        super().__init__()
        self.caption = ""
        self._cursor: int | None = None
        self._left_off, self._since_left_off, self._left_off_was_shown = LeftOff(), 0, False
        self._renderer: RowRenderer | None = None
        self._pager = self._new_pager(Filter(), None)
        # The old pager stays on the screen until the next has loaded, to avoid flicker.
        self._next_pager: Pager | None = None
        self._group_rows: list[GroupRow] = []
        self._strips: list[Strip] = []
        self._dragging = self._painting = False

    @property
    def filter(self) -> Filter:
        return (self._next_pager or self._pager).chosen

    @property
    def window(self) -> Window:
        return self._pager.window

    @property
    def chosen(self) -> Message | None:
        """Returns the message under the cursor, or else the last non-system message in view."""
        if group := self._chosen_group():
            return group.message
        written = (
            s.group.message for s in reversed(self._group_rows) if s.group.message.kind != "system"
        )
        return next(written, None)

    @property
    def last_shown(self) -> int:
        """Returns the id of the last message in view, or 0 while a filter hides messages."""
        is_whole = self._pager.chosen == Filter() and self._next_pager is None
        return self._group_rows[-1].group.message.id if self._group_rows and is_whole else 0

    def mark_left_off(self, left_off: LeftOff, messages_since: int) -> None:
        if (left_off, messages_since) != (self._left_off, self._since_left_off):
            self._left_off, self._since_left_off = left_off, messages_since
            self._left_off_was_shown = False
            self.redraw()

    def show(self, chosen: Filter, around: int | None = None) -> None:
        """Loads the messages that match `chosen`, around a message's id or else at the end."""
        self._next_pager = self._new_pager(chosen, around)
        self.post_message(UpdateNeeded())

    @property
    def chosen_task(self) -> Task | None:
        group = self._chosen_group()
        return group.task if group else None

    async def catch_up(self, queries: Queries) -> None:
        pager = self._next_pager or self._pager
        pager.window.height = max(1, self.size.height)
        if not await pager.sync(queries):
            self._cursor = None
            self.post_message(self.HistoryLost())
        if pager is self._next_pager:
            self._pager, self._next_pager, self._cursor = pager, None, pager.around
        self.redraw()
        if pager.wants_more:
            self.post_message(UpdateNeeded())

    def redraw(self) -> None:
        """Renders the visible rows again, and repaints only if a row or the caption has changed."""
        pager, renderer = self._pager, self._current_renderer()
        pager.window.height = max(1, self.size.height)
        pager.window.mark_left_off(self._left_off.message_id if self._left_off.at else None)
        self._group_rows, chosen = pager.window.visible(), self._chosen_group()
        strips = [
            renderer.strip(group_row, chosen=group_row.group is chosen)
            for group_row in self._group_rows
        ]
        if pager.loaded and not any(s.group.message.kind != "system" for s in self._group_rows):
            strips += self._empty_log_advice(len(strips))
        if self._group_rows:
            del pager.unseen[: bisect_right(pager.unseen, self._group_rows[-1].group.message.id)]
        self._left_off_was_shown |= any(s.group.follows_left_off for s in self._group_rows)
        caption = self._caption()
        if strips != self._strips or caption != self.caption:
            self._strips = strips
            self.refresh()
        if caption != self.caption:
            self.caption = caption
            self.post_message(self.Moved())

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._painting = False

    def render_line(self, y: int) -> Strip:
        colors, width, selection = colors_of(self), self.size.width - 1, self.text_selection
        strip = self._strips[y] if y < len(self._strips) else Strip.blank(width, colors.base)
        # Only the mouse needs offsets, and they slow painting by giving each segment its own style.
        if y < len(self._group_rows) and (selection or not self._painting):
            strip = selectable(strip, _line_number(self._group_rows[y]), selection, colors)
        track = Segment("┃" if y in self._scrollbar_thumb() else " ", colors.base + colors.rule)
        return Strip([*strip, track], width + 1)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        renderer = self._current_renderer()
        group_rows = (
            GroupRow(f, row) for f in self.window.groups for row in range(renderer.rows_of(f))
        )
        lines = (
            (_line_number(group_row), renderer.strip(group_row, chosen=False).text)
            for group_row in group_rows
        )
        return selected_text(selection, lines), "\n"

    def on_resize(self) -> None:
        self._redraw_and_fetch()

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x == self.size.width - 1:
            self._dragging = True
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self._dragging:
            self.screen.clear_selection()
            self._go_to(event.y / max(1, self.size.height - 1))

    def on_mouse_up(self) -> None:
        if self._dragging:
            self._dragging = False
            self.release_mouse()

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # a double click opens, and does not select everything
        if (
            event.y < len(self._group_rows)
            and event.x < self.size.width - 1
            and not self.text_selection
        ):
            self._choose(self.window.index(self._group_rows[event.y].group.first_id))
            if event.chain == 2:
                self.action_open()

    def action_step(self, by: int) -> None:
        window, shown = self.window, self.window.shown()
        if not shown:
            return
        index = None if self._cursor is None else window.index(self._cursor)
        if index not in shown:
            self._choose(shown[-1])
        elif index is not None and index + by < len(window.groups):
            self._choose(max(0, index + by))
        elif not window.has_later:
            self.action_follow()

    def action_page(self, by: int) -> None:
        self._scroll(by * max(1, self.size.height - 1))

    def action_leap(self, by: float) -> None:
        self._go_to(self._position() + by)

    def action_first(self) -> None:
        self._go_to(0)

    def action_follow(self) -> None:
        if self.window.has_later or self._next_pager:
            self.show(self.filter)
        else:
            self.window.top = self._cursor = None
            self._redraw_and_fetch()

    def action_open(self) -> None:
        if message := self.chosen:
            self.post_message(GoTo(Destination(None, message.thread_id, message.id)))

    def _new_pager(self, chosen: Filter, around: int | None) -> Pager:
        return Pager(Window(lambda group: self._current_renderer().rows_of(group)), chosen, around)

    def _current_renderer(self) -> RowRenderer:
        key = (max(1, self.size.width - 1), colors_of(self), self._pager.chosen.query or "")
        if self._renderer is None or self._renderer.key != key:
            self._renderer = RowRenderer(*key)
        return self._renderer

    def _chosen_group(self) -> MessageGroup | None:
        if self._cursor is None or not self.window.groups:
            return None
        return self.window.groups[self.window.index(self._cursor)]

    def _choose(self, index: int) -> None:
        self._cursor = self.window.groups[index].first_id
        self.window.reveal(index)
        self._redraw_and_fetch()

    def _scroll(self, rows: int) -> None:
        window = self.window
        window.scroll(rows)
        if rows > 0 and window.at_end:
            self.action_follow()
            return
        if self._cursor is not None and (shown := window.shown()):
            nearest = min(max(window.index(self._cursor), shown[0]), shown[-1])
            self._cursor = window.groups[nearest].first_id
        self._redraw_and_fetch()

    def _go_to(self, position: float) -> None:
        """Jumps to a position in the history, from 0 for its start to 1 for its end."""
        first, last, *_ = self._pager.extent
        around = first + round(max(0, position) * (last - first))
        self.show(self.filter, around if position < 1 else None)

    def _redraw_and_fetch(self) -> None:
        self.redraw()
        self.post_message(UpdateNeeded())

    def _position(self) -> float:
        """Returns how far through the history the view is, from 0 to 1."""
        first, last, *_ = self._pager.extent
        here = self._next_pager.around if self._next_pager else self._cursor
        if here is None and self._group_rows and not self.window.following:
            here = self._group_rows[len(self._group_rows) // 2].group.first_id
        return 1.0 if here is None else min(1.0, (here - first) / max(1, last - first))

    def _scrollbar_thumb(self) -> range:
        if len(self._group_rows) < self.size.height:
            return range(0)
        top = round(self._position() * (self.size.height - 2))
        return range(top, top + 2)

    def _caption(self) -> str:
        if self.window.following:
            if not self._since_left_off or self._left_off_was_shown:
                return "live"
            return f"↑ {_capped(self._since_left_off)} since you left off · b goes there · live"
        unseen = len(self._pager.unseen)
        count = _capped(unseen)
        return f"↓ {count} new · End follows" if unseen else f"{self._position():.0%} · End follows"

    def _empty_log_advice(self, used: int) -> list[Strip]:
        window, pager = self.window, self._pager
        if (
            window.has_earlier
            or window.has_later
            or (self._group_rows and pager.chosen != Filter())
        ):
            return []
        size = (self.size.width - 1, self.size.height - used)
        return empty.advice(
            *size, colors_of(self), filtered=pager.chosen != Filter(), alone=not used
        )


def _capped(count: int) -> str:
    return f"{count:,}{'+' if count == MOST_UNSEEN else ''}"


def _line_number(group_row: GroupRow) -> int:
    """Returns a number for the row that stays the same as the log scrolls.

    Textual keeps a selection by line number, so the selection then stays on its text.
    """
    return group_row.group.first_id * (MOST_BODY_ROWS + 2) + group_row.row
