"""The two widgets above the log: the search box, and the banner that describes the filter."""

from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType

from morse_core import names
from morse_core.rules import attention
from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.log import Filter
from morse_core.types.mail import Mute
from morse_core.types.overview import Overview
from morse_tui.dashboard.panes import roster
from morse_tui.dashboard.panes.counters import SENTENCES, label
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, inert_line, joined, spread
from morse_tui.dashboard.widgets.fields import QueryInput
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.formatting import PRESENCE_WORDS, ago, changed_lines

_OVERLAPS_SHOWN = 2


class SearchBox(QueryInput):
    """Narrows the log as words are typed. It is hidden unless it has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.show_all", "cancel")]

    def __init__(self) -> None:
        super().__init__("Search: messages that hold all of these words")
        self.display = False

    def on_blur(self) -> None:
        self.display = False


class FilterBanner(LinesWidget):
    """Shows the filter's terms, and the agent's profile if the filter names an agent."""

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
                    lines += _profile(agent, self.mutes, self.overview, colors)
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


def _profile(
    agent: Agent, mutes: list[Mute], overview: Overview, colors: ColorScheme
) -> list[Line]:
    def fact(name: str, value: str | None) -> Line:
        return (
            [Segment(f"{name} ", colors.faint), Segment(inert_line(value), colors.text)]
            if value
            else []
        )

    gap = Segment("  ")
    state = [
        [
            marks.presence(agent.presence, colors),
            Segment(PRESENCE_WORDS[agent.presence], colors.text),
        ],
        fact("seen", ago(overview.now - agent.seen_at)),
        fact("unread", f"{agent.unread:,}"),
        fact("notices", f"{agent.notices} of {attention.CEILING}"),
        fact("harness", agent.harness),
    ]
    status = roster.status(agent, colors, has_died=agent.name in roster.dead(overview))
    overlaps = [u for u in overview.overlaps if any(e.agent == agent.name for e in u.edits)]
    lines = [
        joined(state, gap),
        [*status, gap, Segment(inert_line(agent.note or ""), colors.soft)],
        fact("stop note", agent.stop_note),
        joined([fact("role", agent.role), fact("skills", ", ".join(agent.skills))], gap),
        fact("started by", agent.started_by),
        joined([fact("tasks", task_marks.numbers(agent.tasks)), fact("branch", agent.branch)], gap),
        fact("worktree", agent.worktree),
        _changes(agent, colors),
        *(task_marks.overlap(use, overview.agents, colors) for use in overlaps[:_OVERLAPS_SHOWN]),
        fact("about", agent.description),
        fact("mutes", ", ".join(map(_mute, mutes))),
    ]
    return [line for line in lines if line]


def _changes(agent: Agent, colors: ColorScheme) -> Line:
    if not (own := agent.changes) or not own.file_count:
        return []
    words = f" in {count_of(own.file_count, 'file')}, {count_of(own.commits, 'commit')}"
    words += f", {own.uncommitted:,} uncommitted" if own.uncommitted else ""
    conflicts = f"  conflicts with {', '.join(own.conflicts)}" if own.conflicts else ""
    return [
        Segment("changes ", colors.faint),
        Segment(changed_lines(own) + words, colors.text),
        Segment(inert_line(conflicts), colors.bad),
    ]


def _mute(mute: Mute) -> str:
    what = " on ".join(filter(None, (mute.sender, mute.thread_id)))
    return f"{what} ({max(1, round(mute.minutes)):,} min)"
