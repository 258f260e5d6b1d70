"""The counters dialog: delivery totals, what became of the mail, and a row for each agent."""

from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from morse_core.types.log import Filter
from morse_core.types.mail import REASONS, Counters, Verdict
from morse_core.types.overview import Overview
from morse_tui.dashboard.events import FilterLog
from morse_tui.dashboard.panes.counters import SENTENCES, label
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, as_text, fit, joined, width_of, wrap
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.dashboard.widgets.sparklines import Sparklines

# A reason is headed by its last word only, so that the table fits 80 columns.
_COLUMNS = ("mail", "notices", *(label(reason).split()[-1] for reason in REASONS))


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


class AgentCounters(NamedTuple):
    agent: str
    counters: Counters


class DeliveryTotals(LinesWidget):
    counters: Counters | None = None

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if self.counters is None:
            return []

        def term(total: int, name: str) -> Line:
            return [Segment(f"{total:,}", colors.strong), Segment(f" {name}", colors.soft)]

        terms = [
            term(t.total, t.verdict)
            for t in verdict_counts(self.counters)
            if t.verdict not in REASONS
        ]
        terms.append(term(sum(self.counters.suppressed.values()), "suppressed"))
        whole = [*term(self.counters.deliveries, "deliveries"), Segment(" = ", colors.faint)]
        parts = joined(terms, Segment(" + ", colors.faint))
        fits = width_of(whole + parts) <= width
        return [whole + parts] if fits else [whole, *wrap(as_text(parts), width)]


class VerdictList(ItemList[VerdictCount]):
    def identify(self, item: VerdictCount) -> Verdict:
        return item.verdict

    def choose(self, item: VerdictCount) -> None:
        self.post_message(FilterLog(Filter(verdict=item.verdict)))

    def draw(self, item: VerdictCount, width: int, colors: ColorScheme) -> list[Line]:
        digits = max(len(f"{count.total:,}") for count in self.items)
        name = Segment(
            f"{label(item.verdict):<13}", colors.warn if item.verdict in REASONS else colors.text
        )
        total = Segment(f"{item.total:>{digits},}  ", colors.strong if item.total else colors.faint)
        return [[name, total, Segment(SENTENCES[item.verdict], colors.soft)]]


class AgentTableHeader(LinesWidget):
    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        cells = [Segment(f"{name:>{_column_width(name)}}", colors.faint) for name in _COLUMNS]
        return [[*fit([Segment("to", colors.faint)], _name_width(width)), *cells]]


class AgentTable(ItemList[AgentCounters]):
    """Shows each agent's counts. Left and right pick a column, and Enter shows its messages."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "column(-1)", "Left", show=False),
        Binding("right", "column(1)", "Right", show=False),
    ]
    column = 0

    def identify(self, item: AgentCounters) -> str:
        return item.agent

    def choose(self, item: AgentCounters) -> None:
        verdicts: tuple[Verdict | None, ...] = (None, "noticed", *REASONS)
        self.post_message(FilterLog(Filter(agent=item.agent, verdict=verdicts[self.column])))

    def action_column(self, by: int) -> None:
        self.column = (self.column + by) % len(_COLUMNS)
        self.refresh()

    def draw(self, item: AgentCounters, width: int, colors: ColorScheme) -> list[Line]:
        own = item.counters
        totals = (own.deliveries, own.notices, *(own.suppressed[reason] for reason in REASONS))
        line = fit(
            [Segment(item.agent, colors.agent(item.agent))], _name_width(self.size.width - 2)
        )
        for column, (name, total) in enumerate(zip(_COLUMNS, totals, strict=True)):
            picked = self.has_focus and item is self.current and column == self.column
            style = colors.selected if picked else colors.text if total else colors.faint
            figure = _abbreviated(total, _column_width(name) - 1)
            line += [Segment(" " * (_column_width(name) - len(figure))), Segment(figure, style)]
        return [line]


class CountersScreen(Dialog[Filter]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "dismiss", "Close", show=False)]

    def __init__(self, overview: Overview) -> None:
        super().__init__()
        self._overview = overview
        self._sparklines, self._totals = Sparklines(), DeliveryTotals()
        self._verdicts, self._agents = VerdictList(), AgentTable()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Counters"
            box.border_subtitle = "Enter shows the messages · Tab moves on · Escape closes"
            yield from (
                self._sparklines,
                self._totals,
                self._verdicts,
                AgentTableHeader(),
                self._agents,
            )

    def on_mount(self) -> None:
        self.show(self._overview)

    def show(self, overview: Overview) -> None:
        counters = overview.counters
        self._sparklines.show(overview)
        self._totals.counters = counters
        self._totals.redraw()
        self._verdicts.set_items(verdict_counts(counters))
        self._agents.set_items([AgentCounters(*pair) for pair in counters.agents.items()])

    def on_filter_log(self, event: FilterLog) -> None:
        self.finish(event.chosen)


def _column_width(column: str) -> int:
    return max(6, len(column) + 1)


def _abbreviated(total: int, width: int) -> str:
    forms = (f"{total:,}", f"{total // 1000}k", f"{total // 1_000_000}M")
    return next((form for form in forms if len(form) <= width), forms[-1])


def _name_width(width: int) -> int:
    return max(4, min(20, width - 1 - sum(map(_column_width, _COLUMNS))))
