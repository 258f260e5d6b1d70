"""Renders the log's rows as strips, and caches them so that scrolling repeats no layout."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip

from morse_core.types.mail import Message
from morse_tui.dashboard.panes.log import rows
from morse_tui.dashboard.panes.log.window import MOST_GROUPS, GroupRow, MessageGroup
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, fit, width_of

_NO_MARK = Segment("")


class RowRenderer:
    """Renders and caches rows for one width, theme and search query."""

    def __init__(self, width: int, colors: ColorScheme, query: str) -> None:
        self.key = (width, colors, query)
        self._width, self._colors, self._query = width, colors, query
        self._columns = rows.Columns.within(width - 1)
        self._laid_out = lru_cache(MOST_GROUPS)(self._lay_out)
        self._painted = lru_cache(MOST_GROUPS)(self._paint)

    def rows_of(self, group: MessageGroup) -> int:
        answer_rows = len(self._laid_out(group.answer, 1)) if group.answer else 0
        return len(self._laid_out(*group.shown)) + _break_rows(group) + answer_rows

    def strip(self, group_row: GroupRow, *, chosen: bool) -> Strip:
        group, row = group_row.group, group_row.row - _break_rows(group_row.group)
        if row == -1 and group.follows_left_off:
            return self._to_strip(rows.left_off_break(self._width - 2, self._colors), chosen=False)
        if group.answer and (below := row - len(self._laid_out(*group.shown))) >= 0:
            return self._painted(group.answer, 1, below, _NO_MARK, (), chosen)
        if row:
            return self._painted(*group.shown, row, _NO_MARK, (), chosen and row > 0)
        mark, flags = marks.receipt(group.receipts, self._colors), marks.flags(group.receipts)
        if group.task:  # a task shows its state here, and its receipt in its thread
            mark = task_marks.state(group.task, self._colors)
        return self._painted(*group.shown, row, mark, flags, chosen)

    def _lay_out(self, message: Message, count: int) -> list[Line]:
        return rows.lay_out(message, count, self._columns, self._colors, self._query)

    def _paint(
        self,
        message: Message,
        count: int,
        row: int,
        mark: Segment,
        flags: tuple[str, ...],
        chosen: bool,
    ) -> Strip:
        colors, slot = self._colors, self._columns.receipt
        if row < 0:
            return self._to_strip(rows.day_break(message, self._width - 2, colors), chosen=False)
        *text, padding = self._laid_out(message, count)[row]
        gap = _gap_with_flags(flags, padding.cell_length + 1, colors)
        shown = Segment(_shortened(mark.text, slot - 1), mark.style)
        return self._to_strip([*text, *gap, *fit([shown], slot - 1)], chosen=chosen)

    def _to_strip(self, line: Line, *, chosen: bool) -> Strip:
        colors = self._colors
        line = [Segment("▌" if chosen else " ", colors.accent), *line]
        base = colors.base + colors.chosen if chosen else colors.base
        exact = Segment.adjust_line_length(line, self._width)
        return Strip(Segment.simplify(Segment.apply_style(exact, base)), self._width)


def _break_rows(group: MessageGroup) -> int:
    return group.opens_day + group.follows_left_off


def _gap_with_flags(flags: tuple[str, ...], width: int, colors: ColorScheme) -> Line:
    """Returns the gap between a body and its receipt, with the flags in the longest form to fit."""
    signs = [marks.flag(name, colors) for name in flags]
    words = [Segment(" "), *(marks.flag(name, colors, word=True) for name in flags)]
    line = next(
        f for f in (words, [*signs, Segment(" ")], signs, signs[:1]) if width_of(f) <= width
    )
    return [Segment(" " * (width - width_of(line))), *line]


def _shortened(mark: str, width: int) -> str:
    """Fits a receipt mark to `width` by dropping its word first, then its count."""
    words = mark.split()
    forms = (mark, " ".join(words[::2]), *words[:1])
    return next((form for form in forms if cell_len(form) <= width), "")
