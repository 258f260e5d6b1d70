"""The keys, and a legend of the marks."""

from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from morse_tui.dashboard import drafts, marks
from morse_tui.dashboard.cells import Line, fit
from morse_tui.dashboard.dialog import Dialog
from morse_tui.dashboard.lines import LinesWidget
from morse_tui.dashboard.marks import RECEIPT_MARKS
from morse_tui.dashboard.themes import ColorScheme

KEYS = {
    "↑ ↓": "choose a message",
    "PgUp PgDn": "scroll a page",
    "[ ]": "leap a tenth of history",
    "Home End": "first message; follow",
    "Enter": "open the thread",
    "c": "compose",
    "r": "reply",
    "m": "mute for an agent",
    "y": "copy message or selection",
    "/": "search",
    "o": "show in context",
    "t": "only this thread",
    "f": "only one kind",
    "Escape": "clear filters; follow",
    "l a n": "log, agents, needs you",
    "s": "counters",
    "g": "go to another room",
    "d": "dark or light",
    "ctrl+p": "command palette",
    "q": "quit",
}
_COLUMN = 36


class Legend(LinesWidget):
    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        keys = [_heading("Keys", colors)]
        keys += [
            [Segment(f"{k:<10}", colors.accent), Segment(v, colors.text)] for k, v in KEYS.items()
        ]
        legend = _marks(colors)
        if width >= 2 * _COLUMN:
            keys += [[]] * (len(legend) - len(keys))
            legend += [[]] * (len(keys) - len(legend))
            lines = [[*fit(a, _COLUMN + 1), *b] for a, b in zip(keys, legend, strict=True)]
        else:
            lines = [*keys, [], *legend]
        forms = ("@NAME TEXT, @all TEXT, @skill:TAG TEXT", *drafts.USAGE.values())
        return [
            *lines,
            [],
            _heading("Composer", colors),
            *([Segment(f, colors.text)] for f in forms),
        ]


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "Escape closes"
            yield Legend()


def _heading(text: str, colors: ColorScheme) -> Line:
    return [Segment(text, colors.strong)]


def _marks(colors: ColorScheme) -> list[Line]:
    def entry(mark: Segment, meaning: str) -> Line:
        return [*fit([mark], 2), Segment(meaning, colors.text)]

    return [
        _heading("Receipts", colors),
        entry(Segment(RECEIPT_MARKS["delivered"], colors.soft), "delivered: filed, not yet read"),
        entry(Segment(RECEIPT_MARKS["held"], colors.warn), "held: filed, with no notice yet"),
        entry(Segment(RECEIPT_MARKS["partly"], colors.soft), "read 3/5: by some of several"),
        entry(Segment(RECEIPT_MARKS["read"], colors.accent), "read"),
        entry(Segment(RECEIPT_MARKS["replied"], colors.good), "replied"),
        [],
        _heading("Messages", colors),
        entry(marks.kind("ask", colors), "an ask"),
        entry(marks.kind("reply", colors), "a reply"),
        entry(marks.kind("broadcast", colors), "to everyone"),
        entry(marks.kind("system", colors), "a join or a departure"),
        entry(Segment("×", colors.warn), "×N: that many copies in a row"),
        [],
        _heading("Agents", colors),
        entry(marks.presence("parked", colors), "parked: will hear now"),
        entry(marks.presence("busy", colors), "busy: hears between turns"),
        entry(marks.presence("offline", colors), "offline: hears on return"),
        entry(marks.notices(1, colors)[0], "a notice used, of six a minute"),
        entry(Segment(marks.STALL_MARK, colors.bad), "a stall"),
    ]
