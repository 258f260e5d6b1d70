"""The help dialog: what each thing on the main screen means, and the keys."""

from itertools import groupby, zip_longest
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from morse_tui.dashboard.actions import ACTIONS, REVIEW_ACTIONS
from morse_tui.dashboard.composer import drafts, task_drafts
from morse_tui.dashboard.screens import legend
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, fit
from morse_tui.dashboard.widgets.lines import LinesWidget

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
_KEYS_WIDTH = 36
_NARROWEST_LEGEND = 64


class Legend(LinesWidget):
    def __init__(self, *, is_reviewing: bool) -> None:
        super().__init__()
        self._is_reviewing = is_reviewing

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        keys = _keys(colors, is_reviewing=self._is_reviewing)
        if width >= _KEYS_WIDTH + _NARROWEST_LEGEND:
            left = width - _KEYS_WIDTH
            pairs = zip_longest(legend.lines(left - 3, colors), keys, fillvalue=Line())
            lines = [[*fit(meaning, left), *key] for meaning, key in pairs]
        elif self._is_reviewing:
            lines = [*keys, *legend.lines(width, colors)]
        else:
            hint = [Segment("The keys follow: Space turns the page.", colors.faint)]
            lines = [hint, *legend.lines(width, colors), *keys]
        usages = (_ADDRESSES, *drafts.USAGE.values(), *task_drafts.OTHER_USAGES)
        forms = ([Segment(form, colors.text)] for form in usages)
        return [*lines, _heading("What you can write, after c", colors), *forms]


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "dismiss", "Close"),
        Binding("space", "turn_page", "Next page"),
    ]

    def __init__(self, *, is_reviewing: bool = False) -> None:
        """With `is_reviewing`, the review screen's keys come first."""
        super().__init__()
        self._is_reviewing = is_reviewing

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "↑ ↓ Space scroll · Escape closes"
            yield Legend(is_reviewing=self._is_reviewing)

    def action_turn_page(self) -> None:
        self.query_one(VerticalScroll).action_page_down()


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
