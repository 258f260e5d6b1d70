"""Turns a window's spots into strips, and remembers them, so that a scroll lays nothing out."""

from functools import lru_cache

from rich.segment import Segment
from textual.strip import Strip

from morse_core.model import Message
from morse_tui.dashboard import marks
from morse_tui.dashboard.cells import Line, fit
from morse_tui.dashboard.ink import Ink
from morse_tui.dashboard.log import rows
from morse_tui.dashboard.log.window import MOST_FOLDS, Fold, Spot

_NO_MARK = Segment("")


class Painter:
    """Good for one width, theme and search."""

    def __init__(self, width: int, ink: Ink, query: str) -> None:
        self.key = (width, ink, query)
        self._width, self._ink, self._query = width, ink, query
        self._columns = rows.Columns.within(width - 1)
        self._laid_out = lru_cache(MOST_FOLDS)(self._lay_out)
        self._painted = lru_cache(MOST_FOLDS)(self._paint)

    def rows_of(self, fold: Fold) -> int:
        return len(self._laid_out(fold.message, fold.count)) + fold.opens_day

    def strip(self, spot: Spot, *, chosen: bool) -> Strip:
        fold, row = spot.fold, spot.row - spot.fold.opens_day
        mark = _NO_MARK if row else marks.receipt(fold.receipts, self._ink)
        return self._painted(fold.message, fold.count, row, mark, chosen and row >= 0)

    def _lay_out(self, message: Message, count: int) -> list[Line]:
        return rows.lay_out(message, count, self._columns, self._ink, self._query)

    def _paint(self, message: Message, count: int, row: int, mark: Segment, chosen: bool) -> Strip:
        ink, slot = self._ink, self._columns.receipt
        if row < 0:
            line = rows.day_break(message, self._width - 2, ink)
        else:
            shown = Segment(_shortened(mark.text, slot - 1), mark.style)
            line = [*self._laid_out(message, count)[row], Segment(" "), *fit([shown], slot - 1)]
        line = [Segment("▌" if chosen else " ", ink.accent), *line]
        paper = ink.paper + ink.chosen if chosen else ink.paper
        exact = Segment.adjust_line_length(line, self._width)
        return Strip(Segment.simplify(Segment.apply_style(exact, paper)), self._width)


def _shortened(mark: str, width: int) -> str:
    """Short of room, a mark loses its word before its count, and its count before its shape."""
    words = mark.split()
    forms = (mark, " ".join(words[::2]), *words[:1])
    return next((form for form in forms if len(form) <= width), "")
