"""The counters in full: the balance, a sentence for each verdict, and each agent's share."""

from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from morse_core.model import REASONS, Counters, Verdict
from morse_core.values import Filter, Overview
from morse_tui.dashboard.cells import Line, as_text, fit, joined, width_of, wrap
from morse_tui.dashboard.choices import Choices
from morse_tui.dashboard.counters import SENTENCES, Sparklines, Tally, label, tallies
from morse_tui.dashboard.dialog import Dialog
from morse_tui.dashboard.events import Narrow
from morse_tui.dashboard.ink import Ink
from morse_tui.dashboard.lines import Lines

_COLUMNS = ("mail", "notices", *map(label, REASONS))


class Share(NamedTuple):
    agent: str
    counters: Counters


class Balance(Lines):
    counters: Counters | None = None

    def draw(self, width: int, ink: Ink) -> list[Line]:
        if self.counters is None:
            return []

        def term(total: int, name: str) -> Line:
            return [Segment(f"{total:,}", ink.strong), Segment(f" {name}", ink.soft)]

        terms = [
            term(t.total, t.verdict) for t in tallies(self.counters) if t.verdict not in REASONS
        ]
        terms.append(term(sum(self.counters.suppressed.values()), "suppressed"))
        whole = [*term(self.counters.deliveries, "deliveries"), Segment(" = ", ink.faint)]
        parts = joined(terms, Segment(" + ", ink.faint))
        fits = width_of(whole + parts) <= width
        return [whole + parts] if fits else [whole, *wrap(as_text(parts), width)]


class Verdicts(Choices[Tally]):
    def identify(self, item: Tally) -> Verdict:
        return item.verdict

    def choose(self, item: Tally) -> None:
        self.post_message(Narrow(Filter(verdict=item.verdict)))

    def draw(self, item: Tally, width: int, ink: Ink) -> list[Line]:
        digits = max(len(f"{tally.total:,}") for tally in self.items)
        name = Segment(
            f"{label(item.verdict):<13}", ink.warn if item.verdict in REASONS else ink.text
        )
        total = Segment(f"{item.total:>{digits},}  ", ink.strong if item.total else ink.faint)
        return [[name, total, Segment(SENTENCES[item.verdict], ink.soft)]]


class Headings(Lines):
    def draw(self, width: int, ink: Ink) -> list[Line]:
        cells = [Segment(f"{name:>{_width(name)}}", ink.faint) for name in _COLUMNS]
        return [[*fit([Segment("to", ink.faint)], _name_width(width)), *cells]]


class Shares(Choices[Share]):
    """Left and right pick the column, so each figure leads to its own messages."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "column(-1)", "Left", show=False),
        Binding("right", "column(1)", "Right", show=False),
    ]
    column = 0

    def identify(self, item: Share) -> str:
        return item.agent

    def choose(self, item: Share) -> None:
        verdicts: tuple[Verdict | None, ...] = (None, "noticed", *REASONS)
        self.post_message(Narrow(Filter(agent=item.agent, verdict=verdicts[self.column])))

    def action_column(self, by: int) -> None:
        self.column = (self.column + by) % len(_COLUMNS)
        self.refresh()

    def draw(self, item: Share, width: int, ink: Ink) -> list[Line]:
        own = item.counters
        totals = (own.deliveries, own.notices, *(own.suppressed[reason] for reason in REASONS))
        line = fit([Segment(item.agent, ink.agent(item.agent))], _name_width(self.size.width - 2))
        for column, (name, total) in enumerate(zip(_COLUMNS, totals, strict=True)):
            picked = self.has_focus and item is self.current and column == self.column
            style = ink.selected if picked else ink.text if total else ink.faint
            figure = _within(total, _width(name) - 1)
            line += [Segment(" " * (_width(name) - len(figure))), Segment(figure, style)]
        return [line]


class BooksScreen(Dialog[Filter]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s", "dismiss", "Close", show=False)]

    def __init__(self, overview: Overview) -> None:
        super().__init__()
        self._overview = overview
        self._pulse, self._balance = Sparklines(), Balance()
        self._verdicts, self._shares = Verdicts(), Shares()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Counters"
            box.border_subtitle = "Enter shows the messages · Tab moves on · Escape closes"
            yield from (self._pulse, self._balance, self._verdicts, Headings(), self._shares)

    def on_mount(self) -> None:
        self.show(self._overview)

    def show(self, overview: Overview) -> None:
        counters = overview.counters
        self._pulse.show(overview)
        self._balance.counters = counters
        self._balance.redraw()
        self._verdicts.set_items(tallies(counters))
        self._shares.set_items([Share(*pair) for pair in counters.agents.items()])

    def on_narrow(self, event: Narrow) -> None:
        self.finish(event.chosen)


def _width(column: str) -> int:
    return len(column) + 2


def _within(total: int, width: int) -> str:
    forms = (f"{total:,}", f"{total // 1000}k", f"{total // 1_000_000}M")
    return next((form for form in forms if len(form) <= width), forms[-1])


def _name_width(width: int) -> int:
    return max(4, min(20, width - 1 - sum(map(_width, _COLUMNS))))
