"""Renders the log's rows as strips, and caches them so that scrolling repeats no layout."""

from functools import lru_cache

from rich.segment import Segment
from textual.strip import Strip

from morse_core.model import Message
from morse_tui.dashboard import marks
from morse_tui.dashboard.cells import Line, fit
from morse_tui.dashboard.log import rows
from morse_tui.dashboard.log.window import MOST_GROUPS, GroupRow, MessageGroup
from morse_tui.dashboard.themes import ColorScheme

_NO_MARK = Segment("")


class RowRenderer:
    """Its caches are valid for one width, theme and search query."""

    def __init__(self, width: int, colors: ColorScheme, query: str) -> None:
        self.key = (width, colors, query)
        self._width, self._colors, self._query = width, colors, query
        self._columns = rows.Columns.within(width - 1)
        self._laid_out = lru_cache(MOST_GROUPS)(self._lay_out)
        self._painted = lru_cache(MOST_GROUPS)(self._paint)

    def rows_of(self, group: MessageGroup) -> int:
        return len(self._laid_out(group.message, group.count)) + group.opens_day

    def strip(self, group_row: GroupRow, *, chosen: bool) -> Strip:
        group, row = group_row.group, group_row.row - group_row.group.opens_day
        mark = _NO_MARK if row else marks.receipt(group.receipts, self._colors)
        return self._painted(group.message, group.count, row, mark, chosen and row >= 0)

    def _lay_out(self, message: Message, count: int) -> list[Line]:
        return rows.lay_out(message, count, self._columns, self._colors, self._query)

    def _paint(self, message: Message, count: int, row: int, mark: Segment, chosen: bool) -> Strip:
        colors, slot = self._colors, self._columns.receipt
        if row < 0:
            line = rows.day_break(message, self._width - 2, colors)
        else:
            shown = Segment(_shortened(mark.text, slot - 1), mark.style)
            line = [*self._laid_out(message, count)[row], Segment(" "), *fit([shown], slot - 1)]
        line = [Segment("▌" if chosen else " ", colors.accent), *line]
        base = colors.base + colors.chosen if chosen else colors.base
        exact = Segment.adjust_line_length(line, self._width)
        return Strip(Segment.simplify(Segment.apply_style(exact, base)), self._width)


def _shortened(mark: str, width: int) -> str:
    """Fits a receipt mark to `width` by dropping its word first, then its count."""
    words = mark.split()
    forms = (mark, " ".join(words[::2]), *words[:1])
    return next((form for form in forms if len(form) <= width), "")
