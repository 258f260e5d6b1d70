"""The base class of the modal screens."""

from typing import ClassVar, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from morse_tui.dashboard.terminal.resizing import ignore_if_stale

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close", show=False)]

    def finish(self, result: T | None = None) -> None:
        """Closes the dialog with `result`, unless an earlier key has already closed it."""
        if self.is_active:
            self.dismiss(result)

    async def action_dismiss(self, result: T | None = None) -> None:
        self.finish(result)

    def on_resize(self, event: events.Resize) -> None:
        ignore_if_stale(self, event)

    def on_click(self, event: events.Click) -> None:
        # A click outside closes the dialog, unless it ends the double click that opened it.
        if event.widget is self and event.chain == 1:
            self.finish()
