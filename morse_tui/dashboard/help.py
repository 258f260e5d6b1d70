"""The keys, and a legend of the marks."""

from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from morse_tui.dashboard import drafts, marks
from morse_tui.dashboard.cells import Line, fit
from morse_tui.dashboard.dialog import Dialog
from morse_tui.dashboard.ink import Ink
from morse_tui.dashboard.lines import Lines
from morse_tui.dashboard.marks import RECEIPT_MARKS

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


class Legend(Lines):
    def draw(self, width: int, ink: Ink) -> list[Line]:
        keys = [_heading("Keys", ink)]
        keys += [[Segment(f"{k:<10}", ink.accent), Segment(v, ink.text)] for k, v in KEYS.items()]
        legend = _marks(ink)
        if width >= 2 * _COLUMN:
            keys += [[]] * (len(legend) - len(keys))
            legend += [[]] * (len(keys) - len(legend))
            lines = [[*fit(a, _COLUMN + 1), *b] for a, b in zip(keys, legend, strict=True)]
        else:
            lines = [*keys, [], *legend]
        forms = ("@NAME TEXT, @all TEXT, @skill:TAG TEXT", *drafts.USAGE.values())
        return [*lines, [], _heading("Composer", ink), *([Segment(f, ink.text)] for f in forms)]


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "Escape closes"
            yield Legend()


def _heading(text: str, ink: Ink) -> Line:
    return [Segment(text, ink.strong)]


def _marks(ink: Ink) -> list[Line]:
    def entry(mark: Segment, meaning: str) -> Line:
        return [*fit([mark], 2), Segment(meaning, ink.text)]

    return [
        _heading("Receipts", ink),
        entry(Segment(RECEIPT_MARKS["delivered"], ink.soft), "delivered: filed, not yet read"),
        entry(Segment(RECEIPT_MARKS["held"], ink.warn), "held: filed, with no notice yet"),
        entry(Segment(RECEIPT_MARKS["partly"], ink.soft), "read 3/5: by some of several"),
        entry(Segment(RECEIPT_MARKS["read"], ink.accent), "read"),
        entry(Segment(RECEIPT_MARKS["replied"], ink.good), "replied"),
        [],
        _heading("Messages", ink),
        entry(marks.kind("ask", ink), "an ask"),
        entry(marks.kind("reply", ink), "a reply"),
        entry(marks.kind("broadcast", ink), "to everyone"),
        entry(marks.kind("system", ink), "a join or a departure"),
        entry(Segment("×", ink.warn), "×N: that many copies in a row"),
        [],
        _heading("Agents", ink),
        entry(marks.presence("parked", ink), "parked: will hear now"),
        entry(marks.presence("busy", ink), "busy: hears between turns"),
        entry(marks.presence("offline", ink), "offline: hears on return"),
        entry(marks.notices(1, ink)[0], "a notice used, of six a minute"),
        entry(Segment(marks.STALL_MARK, ink.bad), "a stall"),
    ]
