"""The search box. The log narrows as the words are typed."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widgets import Input

from morse_core import limits
from morse_tui.dashboard.cells import inert_line


class WordsInput(Input):
    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, max_length=limits.QUERY_CHARS, compact=True)
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        words = inert_line(" ".join(event.text.split()))
        self.insert_text_at_cursor(words[: limits.QUERY_CHARS - len(self.value)])


class SearchBox(WordsInput):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.widen", "cancel")]

    def __init__(self) -> None:
        super().__init__("Search: messages that hold all of these words")
        self.display = False

    def on_blur(self) -> None:
        self.display = False
