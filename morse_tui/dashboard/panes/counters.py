"""The counters pane: how much mail was kept quiet, and the reasons that occurred."""

from rich.segment import Segment

from morse_core.types.mail import REASONS, Counters, Verdict
from morse_tui import roster_text
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, joined, width_of
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.formatting import REASON_SENTENCES

SENTENCES: dict[Verdict, str] = {
    "conversation": "Its reader was waiting for it.",
    "noticed": "It took one of its reader's six notices a minute.",
    "pulled": "Its reader collected it before any notice was due.",
    "pending": "Its reader has yet to be told of it.",
    **{reason: REASON_SENTENCES[reason] for reason in REASONS},
}
_MOST_ROWS = 3


def label(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


def in_one_line(counters: Counters, width: int) -> str:
    """Returns the total and as many reasons as fit `width`, for a screen too small for the pane."""
    total, reasons = roster_text.kept_quiet(counters), roster_text.quiet_reasons(counters)
    forms = (f"{total}: {', '.join(reasons[:count])}" for count in range(len(reasons), 0, -1))
    return next((form for form in (*forms, total) if len(form) <= width), "")


class CountersPane(LinesWidget):
    """Shows the total in its title, and the reasons below. A click opens the counters in full."""

    BORDER_TITLE = "Counters"
    _counters: Counters | None = None

    def show(self, counters: Counters) -> None:
        self._counters = counters
        if (title := f"Counters · {roster_text.kept_quiet(counters)}") != self.border_title:
            self.border_title = title
        self.redraw()

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if self._counters is None:
            return [[]]
        rows: list[Line] = []
        for reason in roster_text.quiet_reasons(self._counters):
            count, _, words = reason.partition(" ")
            part = [Segment(count, colors.text), Segment(f" {words}", colors.soft)]
            longer = joined([*rows[-1:], part], Segment(" · ", colors.faint))
            if rows and (width_of(longer) <= width or len(rows) == _MOST_ROWS):
                rows[-1] = longer
            else:
                rows.append(part)
        return rows or [[Segment("No notice has been held back.", colors.faint)]]

    async def on_click(self) -> None:
        await self.run_action("screen.counters")
