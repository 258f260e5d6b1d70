"""The diff, with a cursor on one line. It draws only the rows that are on the screen."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from morse_core.types.code import FilePatch
from morse_tui.dashboard.events import CursorMoved
from morse_tui.dashboard.screens.review import files
from morse_tui.dashboard.screens.review.highlighting import Highlighter
from morse_tui.dashboard.screens.review.rows import CODE_KINDS, DiffRows, FileRows, Row
from morse_tui.dashboard.state.comments import Place
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets.cells import (
    CONSOLE,
    Line,
    fit,
    inert_line,
    spread,
    width_of,
    wrap,
)

_ROWS_AROUND_CURSOR = 3
_NARROWEST_NUMBER = 3
_COMMENT_MARGIN = 20


class DiffView(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    # With priority, keys that arrive together act in order, so `jjc` comments on the right line.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)", "Up", priority=True),
        Binding("down,j", "step(1)", "Down", priority=True),
        Binding("pageup,b", "page(-1)", "Page up", priority=True),
        Binding("pagedown,space", "page(1)", "Page down", priority=True),
        Binding("home,g", "edge(-1)", "First", priority=True),
        Binding("end,G", "edge(1)", "Last", priority=True),
        Binding("left,h", "sideways(-1)", "Left", priority=True),
        Binding("right,l", "sideways(1)", "Right", priority=True),
        Binding("0", "line_start", "Start of the line", priority=True),
        Binding("dollar_sign", "line_end", "End of the line", priority=True),
        Binding("enter", "choose", "Comment, or unfold", priority=True),
    ]

    class Chosen(Message):
        """Reports that the person wants to comment on the line under the cursor."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.cursor = DiffRows(), 0
        self._comments: Mapping[Place, str] = {}
        self._highlighters: dict[int, Highlighter] = {}
        self._digits: dict[int, int] = {}
        self._hidden_columns = 0
        self._when_empty = ""

    @property
    def place(self) -> Place | None:
        """What a comment at the cursor would be about."""
        if not self.rows:
            return None
        file, row = self.rows[self.cursor]
        return file.place_of(row)

    def show(self, patches: Sequence[FilePatch], comments: Mapping[Place, str]) -> None:
        self._reset(DiffRows(patches), "No changes.")
        self._comments = comments
        self.lay_out()

    def show_text(self, text: str) -> None:
        """Shows a sentence in place of a diff."""
        self._reset(DiffRows(), inert_line(text))
        self.lay_out()

    def lay_out(self) -> None:
        """Counts the rows again after the comments have changed. The cursor keeps its line."""
        rows = self.rows
        number, position = rows.file_at(self.cursor), rows[self.cursor][1].position if rows else 0
        rows.lay_out(self._comments, max(10, self.size.width - _COMMENT_MARGIN))
        height = len(rows)
        if rows and height > self.size.height:  # so that even the last file can start at the top
            height = max(height, rows.starts[-2] + self.size.height)
        self.virtual_size = Size(0, height)
        if rows:
            found = (i for i, row in enumerate(rows.files[number].rows) if row.position == position)
            self._move(rows.starts[number] + next(found, 0))
        self.refresh()

    def go_to_file(self, number: int) -> None:
        if 0 <= number < len(self.rows.files):
            self._hidden_columns = 0
            self._move(self.rows.starts[number], top=self.rows.starts[number])

    def go_to_hunk(self, by: int) -> None:
        index = self.rows.next_hunk(self.cursor, by)
        self._move(index, top=index - _ROWS_AROUND_CURSOR)

    def action_step(self, by: int) -> None:
        self._move(self.cursor + by)

    def action_page(self, by: int) -> None:
        rows = by * max(1, self.size.height - 2)
        self._move(self.cursor + rows, top=self.scroll_offset.y + rows)

    def action_edge(self, by: int) -> None:
        self._move(self.cursor + by * len(self.rows))

    def action_sideways(self, by: int) -> None:
        top = self.scroll_offset.y
        shown = range(top, min(top + self.size.height, len(self.rows)))
        most = max(map(self._overflow, shown), default=0)
        self._scroll_sideways(min(self._hidden_columns + by * max(1, self.size.width // 3), most))

    def action_line_start(self) -> None:
        self._scroll_sideways(0)

    def action_line_end(self) -> None:
        self._scroll_sideways(self._overflow(self.cursor) if self.rows else 0)

    def action_choose(self) -> None:
        if self.rows and self.rows[self.cursor][1].kind == "fold":
            self.rows[self.cursor][0].unfold()
            self.lay_out()
        else:
            self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self.lay_out()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self._move(self.scroll_offset.y + offset.y, top=self.scroll_offset.y)
            if event.chain == 2:
                self.action_choose()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Keeps the cursor on the screen when the wheel or the scrollbar moves the diff."""
        super().watch_scroll_y(old_value, new_value)
        top = round(new_value)
        if self.rows and self.size.height and not top <= self.cursor < top + self.size.height:
            self.cursor = min(max(self.cursor, top), top + self.size.height - 1, len(self.rows) - 1)
            self.post_message(CursorMoved())

    def render_line(self, y: int) -> Strip:
        colors, width = colors_of(self), max(2, self.scrollable_content_region.width)
        index, background = y + self.scroll_offset.y, colors.base
        if index >= len(self.rows):
            words = [] if self.rows else wrap(Text(self._when_empty, colors.soft), width - 4)
            line = [Segment("  "), *words[y - 1]] if 0 < y <= len(words) else []
            return Strip(Segment.apply_style(fit(line, width), background))
        file, row = self.rows[index]
        tints = {"added": colors.added, "removed": colors.removed}
        background += (tints | {"file": colors.panel, "comment": colors.panel}).get(row.kind)
        is_chosen = index == self.cursor
        if is_chosen and row.kind not in tints:
            background += colors.chosen
        line = [
            Segment("▌", colors.accent + colors.chosen) if is_chosen else Segment(" "),
            *self._draw(file, row, width - 1, colors, is_chosen=is_chosen),
        ]
        return Strip(Segment.apply_style(fit(line, width), background))

    def _draw(
        self, file: FileRows, row: Row, width: int, colors: ColorScheme, *, is_chosen: bool
    ) -> Line:
        if row.kind == "file":
            return _heading(file.patch, width, colors)
        digits = self._digits_of(file)
        margin = Segment(" " * (2 * digits + 2))
        if row.kind == "comment":
            return [margin, Segment("┃ ", colors.warn), Segment(row.text, colors.warn)]
        if row.kind == "hunk":
            numbers, _, function = inert_line(row.text.removesuffix("\r")).partition(" @@")
            return [margin, Segment(f"{numbers} @@", colors.accent), Segment(function, colors.soft)]
        if row.kind not in CODE_KINDS:
            return [margin, Segment(row.text, colors.warn if row.kind == "fold" else colors.faint)]
        signs = {"added": ("+", colors.good), "removed": ("−", colors.bad)}
        sign, style = signs.get(row.kind, (" ", colors.faint))
        code, start = self._code(file, row), self._hidden_columns
        # A cell may take several characters, but a megabyte of them need not be measured.
        shown = code[start : start + 4 * width] if start < len(code) else Text()
        return [
            Segment(
                f"{row.old or '':>{digits}} {row.new or '':>{digits}} ",
                colors.strong + colors.chosen if is_chosen else style,
            ),
            Segment(sign, style),
            Segment("…" if start and code else " ", colors.faint),
            *shown.render(CONSOLE),
        ]

    def _code(self, file: FileRows, row: Row) -> Text:
        known, colors = self._highlighters.get(id(file)), colors_of(self)
        if not (known and known.colors is colors and known.lines is file.lines):
            known = self._highlighters[id(file)] = Highlighter(file.patch.path, file.lines, colors)
        return known.text_of(row)

    def _digits_of(self, file: FileRows) -> int:
        """Returns the width of the file's largest line number."""
        if file.is_folded:
            return _NARROWEST_NUMBER
        if id(file) not in self._digits:
            largest = max(max(row.old, row.new) for row in file.lines)
            self._digits[id(file)] = max(_NARROWEST_NUMBER, len(str(largest)))
        return self._digits[id(file)]

    def _overflow(self, index: int) -> int:
        """Returns how many of a row's characters must be scrolled away to show its end."""
        file, row = self.rows[index]
        if row.kind not in CODE_KINDS:
            return 0
        room = max(1, self.scrollable_content_region.width - 2 * self._digits_of(file) - 5)
        code = self._code(file, row).plain
        end = code[-room:]
        while width_of([Segment(end)]) > room:
            end = end[1:]
        return len(code) - len(end)

    def _scroll_sideways(self, columns: int) -> None:
        self._hidden_columns = max(0, columns)
        self.refresh()

    def _reset(self, rows: DiffRows, when_empty: str) -> None:
        self.rows, self.cursor, self._when_empty = rows, 0, when_empty
        self._highlighters, self._digits, self._hidden_columns = {}, {}, 0

    def _move(self, index: int, top: int | None = None) -> None:
        """Moves the cursor, and scrolls to `top`, or else just far enough to show its context."""
        self.cursor, height = max(0, min(index, len(self.rows) - 1)), self.size.height
        if top is None:
            around = min(_ROWS_AROUND_CURSOR, max(0, height - 1) // 2)
            top = min(
                max(self.scroll_offset.y, self.cursor + around + 1 - height), self.cursor - around
            )
        self.scroll_to(y=max(0, top), animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(CursorMoved())


def _heading(patch: FilePatch, width: int, colors: ColorScheme) -> Line:
    counts = [*files.counts(patch, colors), Segment(" ")]
    room = width - width_of(counts) - 3
    name = files.path(patch.path, room, colors)
    if patch.status == "renamed":
        old = files.path(patch.old_path, max(10, room - width_of(name) - 3), colors)
        name = [*name, Segment(" ← ", colors.faint), *old]
    return spread([files.status(patch, colors), *name], counts, width)
