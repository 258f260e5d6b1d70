"""A read-only view of an agent's terminal. No key that is pressed here reaches the agent."""

import asyncio
import re
from typing import ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from morse_core.errors import MorseError
from morse_tui.dashboard.actions import VIEW_ACTIONS
from morse_tui.dashboard.panes.footer import KeyFooter
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.terminal.attaching import AgentTerminal
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, inert, inert_line, spread, wrap
from morse_tui.dashboard.widgets.lines import LinesWidget

_REFRESH_SECONDS = 1
_ONLY_BORDER = re.compile("[ \u2500-\u259f]*")
_WIDE_GAP = re.compile(r"(?<=\S) {8,}")


class ScreenTitle(LinesWidget):
    def __init__(self, agent: AgentTerminal) -> None:
        super().__init__()
        self._agent = agent
        self.has_ended = False

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        name, room = self._agent.name, self._agent.elsewhere
        left = [
            Segment(f"{inert_line(room)} › " if room else "", colors.code),
            Segment(name, colors.agent(name)),
            Segment("'s screen", colors.strong),
            Segment("  its program has ended" if self.has_ended else "", colors.bad),
        ]
        return [spread(left, [Segment("read-only", colors.soft)], width)]


class ScreenText(LinesWidget):
    """Shows the agent's screen. Long rows wrap, so that a prompt shows its whole command."""

    text = ""
    error = ""

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if self.error:
            rows = wrap(Text(inert_line(self.error), colors.warn), width - 2)
            return [[], *([Segment(" "), *row] for row in rows)]
        texts = (_narrowed(row, width) for row in inert(self.text).split("\n"))
        return [line for text in texts for line in wrap(Text(text, colors.text), width)]


def _narrowed(row: str, width: int) -> str:
    """Trims borders and wide gaps from a row, so that a wider terminal's layout wraps less."""
    if _ONLY_BORDER.fullmatch(row[width:]):
        return row[:width]
    return _WIDE_GAP.sub("   ", row)


class AgentScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "dismiss", "Close", show=False),
        Binding("T", "attach", "Attach", show=False),
    ]

    def __init__(self, agent: AgentTerminal) -> None:
        super().__init__()
        self._agent = agent
        self._title, self._text = ScreenTitle(agent), ScreenText()

    def compose(self) -> ComposeResult:
        yield self._title
        yield VerticalScroll(self._text)
        yield KeyFooter(VIEW_ACTIONS)

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).anchor()  # a prompt is at the bottom
        self.run_worker(self._follow())

    async def action_perform(self, command: str) -> None:
        await self.run_action(command)

    def action_attach(self) -> None:
        self._agent.attach(self)

    def action_page_up(self) -> None:
        self.query_one(VerticalScroll).action_page_up()

    async def _follow(self) -> None:
        while True:
            try:
                terminal = await self._agent.find()
                self._text.text, self._text.error = await asyncio.to_thread(terminal.screen), ""
                self._title.has_ended = not terminal.is_running
            except MorseError as error:
                self._text.error, self._title.has_ended = str(error), False
            self._title.redraw()
            self._text.redraw()
            await asyncio.sleep(_REFRESH_SECONDS)
