"""A question that must be answered with `y` before something is done."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.widgets.cells import inert


class Confirmation(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "dismiss", "No"),
    ]

    def __init__(self, question: str, details: str) -> None:
        super().__init__()
        self._question, self._details = question, details

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title, box.border_subtitle = Text(inert(self._question)), "y yes · n no"
            yield Static(inert(self._details), markup=False)
