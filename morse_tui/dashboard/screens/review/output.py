"""A landing's steps and its check's output: under the diff, or in a dialog of their own."""

from collections.abc import Hashable
from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.state.landings import LandingRun, Landings, OutputLine
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line
from morse_tui.dashboard.widgets.item_list import ItemList


class LandingOutput(ItemList[OutputLine]):
    """Follows the end of the output, unless the person has moved up."""

    def show(self, run: LandingRun) -> None:
        was_at_end = self.cursor >= len(self.items) - 1 and self.is_vertical_scroll_end
        self.border_title = Text(run.title)
        for state in ("landed", "failed"):
            self.set_class(run.state == state, f"-{state}")
        self.set_items(list(run.lines))
        if was_at_end or not self.has_focus:
            self.action_edge(1)

    def on_resize(self) -> None:
        self.call_after_refresh(self.action_step, 0)

    def identify(self, item: OutputLine) -> Hashable:
        return id(item)  # a check may print the same line many times

    def choose(self, item: OutputLine) -> None:
        pass

    def height_of(self, item: OutputLine, width: int) -> int:
        return 1 if cell_len(item.text) <= width - 2 else len(chop_cells(item.text, width - 2))

    def draw(self, item: OutputLine, width: int, colors: ColorScheme) -> list[Line]:
        mark, style = {
            "step": ("›", colors.accent),
            "output": (" ", colors.soft),
            "success": ("✓", colors.good),
            "failure": ("✗", colors.bad),
        }[item.kind]
        return [
            [Segment(f"{' ' if number else mark} {text}", style)]
            for number, text in enumerate(chop_cells(item.text, self.item_width - 2))
        ]


class OutputScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("O", "dismiss", "Close")]

    def __init__(self, landings: Landings) -> None:
        super().__init__()
        self._landings, self._output = landings, LandingOutput().add_class("dialog")
        self._output.border_subtitle = "↑ ↓ scroll · Escape closes"

    def compose(self) -> ComposeResult:
        yield self._output

    def on_mount(self) -> None:
        self._landings.listeners.add(self._output.show)
        if self._landings.latest:
            self._output.show(self._landings.latest)

    def on_unmount(self) -> None:
        self._landings.listeners.discard(self._output.show)
