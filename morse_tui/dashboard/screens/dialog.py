"""The base class of the modal screens."""

from typing import ClassVar, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close", show=False)]

    def finish(self, result: T | None = None) -> None:
        """A second key may have been queued behind the one that closed the dialog."""
        if self.is_active:
            self.dismiss(result)

    async def action_dismiss(self, result: T | None = None) -> None:
        self.finish(result)

    def on_click(self, event: events.Click) -> None:
        # The second click of a double one may land beside the dialog that the first opened.
        if event.widget is self and event.chain == 1:
            self.finish()
