"""A list that draws only its visible rows, and whose cursor stays on its item as the list moves."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from morse_tui.dashboard.events import CursorMoved
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets.cells import Line, fit

T = TypeVar("T")


class ItemList(ScrollView, Generic[T], can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Up", show=False),
        Binding("down,j", "step(1)", "Down", show=False),
        Binding("pageup", "page(-1)", "Page up", show=False),
        Binding("pagedown", "page(1)", "Page down", show=False),
        Binding("home", "edge(-1)", "First", show=False),
        Binding("end", "edge(1)", "Last", show=False),
        Binding("enter", "choose", "open"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[T] = ()
        self.cursor = 0
        self._drawn: list[Line] = []
        self._starts = [0]
        self._loaded = False

    @abstractmethod
    def identify(self, item: T) -> Hashable: ...

    @abstractmethod
    def draw(self, item: T, width: int, colors: ColorScheme) -> list[Line]:
        """Returns the item's lines. Any beyond `height_of` are not shown."""

    @abstractmethod
    def choose(self, item: T) -> None: ...

    def when_empty(self, colors: ColorScheme) -> Line:
        return []

    def height_of(self, item: T, width: int) -> int:
        return 1

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    @property
    def item_width(self) -> int:
        """Returns the width that `height_of` is given, which always leaves room for a scrollbar."""
        return max(4, self.size.width - 3)

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def set_items(self, items: Sequence[T]) -> None:
        """Replaces the items. In a focused list, the cursor stays on the same item."""
        before = self.cursor
        if self.items and self.has_focus:
            identities = [self.identify(item) for item in items]
            if (held := self.identify(self.items[self.cursor])) in identities:
                self.cursor = identities.index(held)
        self.items, self.cursor = items, max(0, min(self.cursor, len(items) - 1))
        self._loaded = True
        self._measure()
        if self.cursor != before:  # a key must not act on a row that has moved out of sight
            self.action_step(0)
        self.redraw()

    def redraw(self) -> None:
        """Repaints only if a visible row has changed."""
        if (drawn := [self._line(y) for y in range(self.size.height)]) != self._drawn:
            self._drawn = drawn
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._drawn[y : y + 1] = [line := self._line(y)]
        return Strip(line)

    def on_resize(self) -> None:
        self._measure()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            index = bisect_right(self._starts, offset.y + self.scroll_offset.y) - 1
            if index < len(self.items):
                self.action_step(index - self.cursor)
                self.action_choose()

    def action_step(self, by: int) -> None:
        self.cursor = max(0, min(self.cursor + by, len(self.items) - 1))
        if self.items:
            top, bottom = self._starts[self.cursor : self.cursor + 2]
            self.scroll_to_region(Region(0, top, 1, bottom - top), animate=False, immediate=True)
        self.refresh()
        self.post_message(CursorMoved())

    def action_page(self, by: int) -> None:
        self.action_step(by * max(1, self.size.height * len(self.items) // (self._starts[-1] or 1)))

    def action_edge(self, by: int) -> None:
        self.action_step(by * len(self.items))

    def action_choose(self) -> None:
        if self.items:
            self.choose(self.items[self.cursor])

    def _measure(self) -> None:
        width = self.item_width
        self._starts = [0, *accumulate(self.height_of(item, width) for item in self.items)]
        self.virtual_size = Size(0, self._starts[-1])

    def _line(self, y: int) -> Line:
        colors, width = colors_of(self), max(2, self.scrollable_content_region.width)
        index = bisect_right(self._starts, y + self.scroll_offset.y) - 1
        row = y + self.scroll_offset.y - self._starts[index]
        chosen = self.shows_cursor and index == self.cursor and bool(self.items)
        if index < len(self.items):
            lines = self.draw(self.items[index], width - 2, colors)
            line = lines[row] if row < len(lines) else []
            chosen = chosen and row < len(lines)
        else:
            line = [] if self.items or y or not self._loaded else self.when_empty(colors)
        line = [Segment("▌" if chosen else " ", colors.accent), *fit(line, width - 2), Segment(" ")]
        return list(
            Segment.apply_style(line, colors.base + colors.chosen if chosen else colors.base)
        )
