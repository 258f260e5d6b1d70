"""The keys, and a legend of the marks."""

from itertools import groupby, zip_longest
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from morse_tui.dashboard.actions import ACTIONS, REVIEW_ACTIONS
from morse_tui.dashboard.composer import drafts, task_drafts
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, fit
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.dashboard.widgets.marks import RECEIPT_MARKS

_MOVEMENT_KEYS = {
    "↑ ↓": "Choose a row",
    "Enter": "Open it",
    "PgUp PgDn": "Scroll a page",
    "[ ]": "Leap a tenth of the log",
    "Home End": "First message; follow",
}
_DIFF_KEYS = {
    "Space b": "Scroll a page",
    "← → 0 $": "Scroll a long line",
    "Enter": "Comment, or unfold",
    "Tab": "The files, or the diff",
}
_ADDRESSES = "@NAME TEXT, also @all, @skill:TAG, @role:NAME and patterns such as @web*"
_COLUMN_WIDTH = 36


class Legend(LinesWidget):
    def __init__(self, *, is_reviewing: bool) -> None:
        super().__init__()
        self._is_reviewing = is_reviewing

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        keys, legend = _keys(colors, is_reviewing=self._is_reviewing), _marks(colors)
        if width >= 2 * _COLUMN_WIDTH:
            pairs = zip_longest(keys, legend, fillvalue=Line())
            lines = [[*fit(left, _COLUMN_WIDTH + 1), *right] for left, right in pairs]
        else:
            lines = [*keys, *legend]
        usages = (_ADDRESSES, *drafts.USAGE.values(), *task_drafts.OTHER_USAGES)
        forms = ([Segment(form, colors.text)] for form in usages)
        return [*lines, _heading("Composer", colors), *forms]


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "dismiss", "Close")]

    def __init__(self, *, is_reviewing: bool = False) -> None:
        """With `is_reviewing`, the review screen's keys come first."""
        super().__init__()
        self._is_reviewing = is_reviewing

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "↑ ↓ scroll · Escape closes"
            yield Legend(is_reviewing=self._is_reviewing)


def _heading(text: str, colors: ColorScheme) -> Line:
    return [Segment(text, colors.strong)]


def _keys(colors: ColorScheme, *, is_reviewing: bool) -> list[Line]:
    groups = {
        str(group): {action.key: action.title for action in actions}
        for group, actions in groupby(ACTIONS, key=lambda action: action.group)
    }
    groups["Move"] = _MOVEMENT_KEYS
    review = {"In a review": {action.key: action.title for action in REVIEW_ACTIONS} | _DIFF_KEYS}
    lines: list[Line] = []
    for group, keys in (review | groups if is_reviewing else groups | review).items():
        rows = (
            [Segment(f"{k:<10}", colors.accent), Segment(v, colors.text)] for k, v in keys.items()
        )
        lines += [_heading(group, colors), *rows, []]
    return lines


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
        entry(marks.person(colors), "typed by a person"),
        entry(marks.flag("now", colors), "now: cuts in between tool calls"),
        entry(marks.flag("crossed", colors), "crossed: mail from them lay unseen"),
        [],
        _heading("Agents", colors),
        entry(marks.presence("parked", colors), "parked: will hear now"),
        entry(marks.presence("busy", colors), "online: hears between turns"),
        entry(marks.presence("offline", colors), "offline: hears on return"),
        entry(marks.notices(1, colors)[0], "a notice used, of six a minute"),
        entry(Segment(marks.STOP_MARK, colors.bad), "stop asked; stopped, once told"),
        entry(Segment(marks.STALL_MARK, colors.bad), "a stall"),
        [],
        _heading("Tasks", colors),
        entry(marks.kind("task", colors), "a task, and its id"),
        *(
            entry(Segment(mark, task_marks.state_style(state, colors)), state)
            for state, mark in task_marks.STATE_MARKS.items()
        ),
        entry(Segment(task_marks.OVERLAP_MARK, colors.soft), "a file edited in two worktrees"),
        entry(Segment(task_marks.CONFLICT_MARK, colors.bad), "changes that would conflict"),
        entry(Segment(task_marks.REVIEW_MARK, colors.warn), "finished work to review"),
        [],
    ]
