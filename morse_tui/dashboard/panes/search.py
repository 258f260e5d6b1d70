"""The search box. The log narrows as the words are typed."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from morse_tui.dashboard.widgets.fields import QueryInput


class SearchBox(QueryInput):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.show_all", "cancel")]

    def __init__(self) -> None:
        super().__init__("Search: messages that hold all of these words")
        self.display = False

    def on_blur(self) -> None:
        self.display = False
