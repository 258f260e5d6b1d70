"""A page of a thread, laid out off the event loop and drawn a visible line at a time."""

import asyncio
from bisect import bisect_right
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message as Event
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from morse_core.types.log import Entry
from morse_core.types.mail import Message
from morse_core.types.tasks import Task
from morse_tui.dashboard.events import UpdateNeeded
from morse_tui.dashboard.screens.thread import cards, markdown
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets.cells import Line
from morse_tui.dashboard.widgets.selecting import selectable, selected_text

_MARGINS = 4


class ThreadPane(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "scroll_up", "Up", show=False),
        Binding("j", "scroll_down", "Down", show=False),
    ]

    @dataclass
    class Seen(Event):
        """Reports the messages whose first line of text has come onto the screen."""

        ids: list[int]

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self._chosen = 0
        self._lines: list[Line] = []
        self._starts: list[int] = []
        self._bodies: dict[tuple[int, int, ColorScheme], list[Line]] = {}
        self._laid_out_for: tuple[int, ColorScheme] | None = None
        self._seen: set[int] = set()
        self._revealing: float | None = None
        """The fraction of the chosen message that a pending scroll will pass, or `None`."""

    @property
    def chosen(self) -> Message | None:
        return self.entries[self._chosen].message if self.entries else None

    @property
    def chosen_task(self) -> Task | None:
        """Returns the task that the chosen message began, if it began one."""
        return self.entries[self._chosen].task if self.entries else None

    async def show(self, entries: list[Entry], reveal: int | None) -> None:
        """Shows the entries. If `reveal` is an id, chooses and scrolls to that message."""
        layout = (max(20, self.size.width - _MARGINS), colors_of(self))
        rewrapped, part_read = layout != self._laid_out_for, 0.0
        if entries != self.entries or rewrapped:
            laid_out = await asyncio.to_thread(self._lay_out, entries, *layout)
            if reveal is None and self.chosen:
                kept = [entry.message.id for entry in entries[: len(self.entries)]]
                if rewrapped or kept != [entry.message.id for entry in self.entries]:
                    reveal, part_read = self.chosen.id, self._part_read()
            self._lines, self._starts = laid_out
            self.entries, self._laid_out_for = entries, layout
            self.virtual_size = Size(0, len(self._lines))
            self.refresh()
        if reveal is not None:
            ids, self._revealing = [entry.message.id for entry in entries], part_read
            self._chosen = max(0, bisect_right(ids, reveal) - 1)
            self.call_after_refresh(self._reveal)
        self._track_visible()

    def choose(self, index: int, part_read: float = 0.0) -> None:
        self._chosen = index
        rows = self._chosen_rows()
        top = min(rows.start, max(self.scroll_offset.y, rows.stop - self.size.height))
        top = rows.start + int(part_read * len(rows)) if part_read else top
        self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()

    def step(self, by: int) -> bool:
        """Moves the choice by `by` messages. Returns False if that would leave the page."""
        if within := 0 <= self._chosen + by < len(self.entries):
            self.choose(self._chosen + by)
        return within

    def render_line(self, y: int) -> Strip:
        colors, number = colors_of(self), y + self.scroll_offset.y
        line = self._lines[number] if number < len(self._lines) else []
        within = bisect_right(self._starts, number) - 1 == self._chosen
        chosen = within and number < len(self._lines) and number + 1 not in self._starts
        strip = selectable(Strip(line), number, self.text_selection, colors)
        gutter = Segment("▎ " if chosen and len(self.entries) > 1 else "  ", colors.accent)
        return (
            Strip([gutter, *strip])
            .adjust_cell_length(self.size.width, colors.base)
            .apply_style(colors.base)
        )

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        texts = ("".join(segment.text for segment in line) for line in self._lines)
        return selected_text(selection, enumerate(texts)), "\n"

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._track_visible()

    def on_resize(self) -> None:
        self.post_message(UpdateNeeded())

    def on_click(self, event: events.Click) -> None:
        if self.entries and (offset := event.get_content_offset(self)) is not None:
            self._chosen = bisect_right(self._starts, offset.y + self.scroll_offset.y) - 1
            self.refresh()

    def _chosen_rows(self) -> range:
        return range(*[*self._starts, len(self._lines)][self._chosen : self._chosen + 2])

    def _part_read(self) -> float:
        """Returns the fraction of the chosen message that is above the top of the screen."""
        if self._revealing is not None:
            return self._revealing
        rows = self._chosen_rows()
        return max(0, self.scroll_offset.y - rows.start) / len(rows)

    def _reveal(self) -> None:
        if self.entries and self._revealing is not None:
            self.choose(self._chosen, self._revealing)
        self._revealing = None
        self._track_visible()

    def _track_visible(self) -> None:
        """Keeps the chosen message visible, and posts `Seen` for newly visible messages."""
        if self._revealing is not None or not self.entries:  # a scroll is still pending
            return
        rows = range(self.scroll_offset.y, self.scroll_offset.y + self.size.height)
        ends = (rows.start + 1, rows.stop - 1)  # the top row may be the blank one after a message
        first, last = (bisect_right(self._starts, row) - 1 for row in ends)
        self._chosen = max(first, min(self._chosen, last))
        shown = {
            entry.message.id
            for entry, heading in zip(self.entries, self._starts, strict=True)
            if heading + 1 + bool(entry.message.subject) in rows
        }
        if new := shown - self._seen:
            self._seen |= new
            self.post_message(self.Seen(sorted(new)))

    def _lay_out(
        self, entries: list[Entry], width: int, colors: ColorScheme
    ) -> tuple[list[Line], list[int]]:
        lines: list[Line] = []
        starts, bodies = [], {}
        for entry in entries:
            key = (entry.message.id, width, colors)
            bodies[key] = self._bodies.get(key) or markdown.lay_out(
                entry.message.body, width - cards.INDENT, colors
            )
            lines += [[]] if lines else []
            starts.append(len(lines))
            lines += cards.card(entry, bodies[key], width, colors)
        self._bodies = bodies
        return lines, starts
