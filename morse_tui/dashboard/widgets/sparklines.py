"""The chart of mail against notices, minute by minute."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from morse_core.types.overview import Overview
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, spread
from morse_tui.dashboard.widgets.lines import LinesWidget

_BARS = "▁▂▃▄▅▆▇█"


class Sparklines(LinesWidget):
    """Charts mail and notices with a column per minute, on one scale so that they compare."""

    def __init__(self) -> None:
        super().__init__()
        self._overview: Overview | None = None

    def show(self, overview: Overview) -> None:
        self._overview = overview
        self.redraw()

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if self._overview is None:
            return [[], []]
        pulse, counters = self._overview.pulse, self._overview.counters
        digits = max(5, len(f"{counters.deliveries:,}"))
        minutes = max(1, width - len("notices  ") - digits - 1)
        peak = max(1, *pulse.mail[-minutes:], *pulse.notices[-minutes:])

        def line(name: str, counts: Sequence[int], total: int, colour: Style) -> Line:
            bars = [
                Segment(_BARS[-(-7 * n // peak)], colour if n else colors.rule)
                for n in counts[-minutes:]
            ]
            right = [*Segment.simplify(bars), Segment(f" {total:>{digits},}", colors.strong)]
            return spread([Segment(name, colors.soft)], right, width)

        return [
            line("mail", pulse.mail, counters.deliveries, colors.accent),
            line("notices", pulse.notices, counters.notices, colors.warn),
        ]
