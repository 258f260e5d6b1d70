"""The two widgets above the log: the search box, and the banner that describes the filter."""

from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType

from morse_core import names
from morse_core.types.log import Filter
from morse_core.types.mail import Mute
from morse_core.types.overview import Overview
from morse_tui.dashboard.panes.counters import SENTENCES, label
from morse_tui.dashboard.panes.log import agent_page
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, inert_line, joined, spread
from morse_tui.dashboard.widgets.fields import QueryInput
from morse_tui.dashboard.widgets.lines import LinesWidget


class SearchBox(QueryInput):
    """Narrows the log as words are typed. It is hidden unless it has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.show_all", "cancel")]

    def __init__(self) -> None:
        super().__init__("Search: messages that hold all of these words")
        self.display = False

    def on_blur(self) -> None:
        self.display = False


class FilterBanner(LinesWidget):
    """Shows the filter's terms, and the agent's page if the filter names an agent."""

    def __init__(self) -> None:
        super().__init__()
        self.chosen = Filter()
        self.overview: Overview | None = None
        self.mutes: list[Mute] = []

    async def on_click(self) -> None:
        await self.run_action("screen.show_all")

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        chosen = self.chosen
        if chosen == Filter():
            return []
        keys = [Segment("o", colors.accent), Segment(" in context  ", colors.faint)]
        keys += [Segment("esc", colors.accent), Segment(" all", colors.faint)]
        lines = [spread(_terms(chosen, colors), keys, width)]
        if chosen.verdict:
            lines.append([Segment(SENTENCES[chosen.verdict], colors.soft)])
        elif self.overview:
            for agent in self.overview.agents:
                if agent.name == chosen.agent:
                    lines += agent_page.lines(agent, self.mutes, self.overview, width, colors)
        return lines


def _terms(chosen: Filter, colors: ColorScheme) -> Line:
    terms = [
        chosen.query and f"“{inert_line(chosen.query)}”",
        chosen.thread and f"thread {names.thread_id(chosen.thread)}",
        chosen.kind and f"kind {chosen.kind}",
        chosen.verdict and label(chosen.verdict),
        chosen.unread and "unread",
    ]
    agent = [Segment(chosen.agent, colors.agent(chosen.agent))] if chosen.agent else []
    parts = [agent, *([Segment(str(term), colors.strong)] for term in terms if term)]
    return joined(parts, Segment(" · ", colors.faint))
