"""The counters pane: mail and notices per minute, and suppressed notices by reason."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.containers import Vertical

from morse_core.types.log import Filter
from morse_core.types.mail import REASONS, Counters, Verdict
from morse_core.types.overview import Overview
from morse_tui.dashboard.events import FilterLog
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, spread
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.formatting import REASON_SENTENCES

SENTENCES: dict[Verdict, str] = {
    "conversation": "It was what its reader had parked for.",
    "noticed": "It took one of its reader's six notices a minute.",
    "pulled": "Its reader collected it before any notice was due.",
    "pending": "It has no verdict yet.",
    **{reason: REASON_SENTENCES[reason] for reason in REASONS},
}
_BARS = "▁▂▃▄▅▆▇█"
_LABEL_WIDTH = len("rate limited ")


class VerdictCount(NamedTuple):
    verdict: Verdict
    total: int


def verdict_counts(counters: Counters) -> list[VerdictCount]:
    """Returns the count of each verdict. The counts add up to `counters.deliveries`."""
    return [
        VerdictCount("conversation", counters.conversation),
        VerdictCount("noticed", counters.noticed),
        VerdictCount("pulled", counters.pulled),
        VerdictCount("pending", counters.pending),
        *(VerdictCount(reason, counters.suppressed[reason]) for reason in REASONS),
    ]


def kept_quiet(counters: Counters) -> str:
    return f"{sum(counters.suppressed.values()):,} of {counters.deliveries:,} kept quiet"


def label(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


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


class ReasonBars(ItemList[VerdictCount]):
    def identify(self, item: VerdictCount) -> Verdict:
        return item.verdict

    def choose(self, item: VerdictCount) -> None:
        self.post_message(FilterLog(Filter(verdict=item.verdict)))

    def draw(self, item: VerdictCount, width: int, colors: ColorScheme) -> list[Line]:
        most = max(1, *(count.total for count in self.items))
        room = width - _LABEL_WIDTH - max(5, len(f"{most:,}")) - 1
        left = [
            Segment(
                f"{label(item.verdict):<{_LABEL_WIDTH}}",
                colors.soft if item.total else colors.faint,
            ),
            Segment("━" * -(-room * item.total // most), colors.faint),
        ]
        total = Segment(f"{item.total:,}", colors.text if item.total else colors.faint)
        return [spread(left, [total], width)]


class CountersPane(Vertical):
    BORDER_TITLE = "Counters"

    def compose(self) -> ComposeResult:
        yield ReasonBars()
        yield Sparklines()

    def show(self, overview: Overview) -> None:
        counters = overview.counters
        self.query_one(Sparklines).show(overview)
        self.query_one(ReasonBars).set_items(
            [t for t in verdict_counts(counters) if t.verdict in REASONS]
        )
        if (title := f"Counters · {kept_quiet(counters)}") != self.border_title:
            self.border_title = title
