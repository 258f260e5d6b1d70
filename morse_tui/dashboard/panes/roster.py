"""The roster: a row for each agent, in aligned columns. Choosing an agent opens its page."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.log import Filter
from morse_core.types.overview import Overview
from morse_tui import roster_text
from morse_tui.dashboard.events import FilterLog
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets import agent_marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, as_text, clip, fit, inert_line, joined, width_of
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.formatting import roster_order

_GAP = 3
_NARROW_GAP = 2
_WIDE = 100
_FIGURES = ("changes", "context", "tokens", "notices")
_TITLE = "Agents"
# The title starts a cell to the right of the marks, and its column must still hold it.
_NARROWEST_NAME = len(_TITLE) + 1
_NARROWEST_WORDS = 24
_SHORT_REASON = 32
_USUAL_STATE = len("waiting on lead")


Cells = dict[str, Line]
"""A row's cells, by their columns' headings."""


class Roster(ItemList[Agent]):
    """Lists the agents. The headings are in the top border, which saves a small terminal a row."""

    def __init__(self) -> None:
        super().__init__()
        self._overview: Overview | None = None
        self._rows: dict[str, Cells] = {}
        self._widths: dict[str, int] = {}
        self._opened: str | None = None
        self._captions: tuple[Line, Line] = ([], [])

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus or bool(self.current and self.current.name == self._opened)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._arrange())

    def on_resize(self) -> None:
        self._arrange()
        self.call_after_refresh(self.action_step, 0)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.call_later(self._arrange)

    def show(self, overview: Overview) -> None:
        self._overview = overview
        self._arrange()

    def mark_opened(self, name: str | None) -> None:
        """Keeps the cursor on the agent whose page is open, while another pane has the focus."""
        if name != self._opened:
            self._opened = name
            self._go_to_opened()
            self.redraw()

    def identify(self, item: Agent) -> str:
        return item.name

    def choose(self, item: Agent) -> None:
        self.post_message(FilterLog(Filter(agent=item.name)))

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("Nobody has joined yet.", colors.faint)]

    def draw(self, item: Agent, width: int, colors: ColorScheme) -> list[Line]:
        row, widths, gap = self._rows[item.name], dict(self._widths), _gap(self.item_width)
        is_cramped = widths["state"] < min(width_of(row["state"]), _SHORT_REASON)
        if item.activity == "stuck" and is_cramped:
            widths["state"] += gap + widths.pop("task")  # the reason matters more than the task
        cells = (_aligned(row[column], column, size) for column, size in widths.items())
        return [joined(cells, Segment(" " * gap))]

    def _arrange(self) -> None:
        """Works out the rows, the columns' widths and the borders' text."""
        overview, colors = self._overview, colors_of(self)
        agents = [a for a in roster_order(overview) if not a.is_operator] if overview else []
        rows = [_cells(agent, colors) for agent in agents]
        self._rows = {agent.name: row for agent, row in zip(agents, rows, strict=True)}
        self._widths = _column_widths(rows, self.item_width)
        rule = colors.focused_rule if self.has_focus else colors.rule
        headings = _headings(self._widths, _gap(self.item_width), rule, colors)
        summary = _summary(overview, len(rows), self.size.height, colors) if overview else []
        if self.has_focus and rows:
            hint = [Segment("Enter", colors.accent), Segment(" shows more", colors.faint)]
            summary = joined([summary, hint], Segment(" · ", colors.faint))
        if (headings, summary) != self._captions:
            self._captions = headings, summary
            self.border_title, self.border_subtitle = as_text(headings), as_text(summary)
        if overview:
            self.set_items(agents)
            if not self.has_focus:
                self._go_to_opened()

    def _go_to_opened(self) -> None:
        for index, agent in enumerate(self.items):
            if agent.name == self._opened and index != self.cursor:
                self.action_step(index - self.cursor)


def _cells(agent: Agent, colors: ColorScheme) -> Cells:
    text = roster_text.cells(agent)
    note = inert_line(agent.note or "")
    is_reason = agent.activity == "stuck" and agent.status == "blocked" and not agent.awaiting
    words = [Segment(note, colors.soft)] if note and not is_reason else []
    return {
        "name": [agent_marks.mark(agent, colors), Segment(agent.name, colors.agent(agent.name))],
        "state": agent_marks.state(agent, colors),
        "task": joined([[Segment(text.task, colors.code)] * bool(text.task), words], Segment(" ")),
        "changes": task_marks.changes(agent, colors),
        "context": [Segment(text.context, agent_marks.context_style(agent, colors))],
        "tokens": [Segment(text.tokens, colors.soft)],
        "notices": [Segment(text.notices, colors.warn)],
    }


def _gap(width: int) -> int:
    return _GAP if width >= _WIDE else _NARROW_GAP


def _column_widths(rows: Sequence[Cells], width: int) -> dict[str, int]:
    """Returns each column's width. A figure that no agent has, or that cannot fit, gets none."""
    if not rows:
        return {}
    longest = {name: max(width_of(row[name]) for row in rows) for name in rows[0]}
    gap = _gap(width)
    name = max(_NARROWEST_NAME, min(longest["name"], width // 4))
    spare, figures = width - name - 2 * gap, {}
    for heading in _FIGURES:
        cells = max(longest[heading], len(heading))
        if longest[heading] and spare - cells - gap >= _NARROWEST_WORDS:
            figures[heading], spare = cells, spare - cells - gap
    most_for_state = max(spare - max(longest["task"], len("task")), spare * 11 // 20)
    state = max(0, min(max(longest["state"], _USUAL_STATE), most_for_state))
    return {"name": name, "state": state, "task": max(0, spare - state), **figures}


def _aligned(cell: Line, column: str, width: int) -> Line:
    if column not in _FIGURES:
        return fit(cell, width)
    return [Segment(" " * (width - width_of(cell))), *clip(cell, width)]


def _headings(widths: dict[str, int], gap: int, rule: Style, colors: ColorScheme) -> Line:
    """Returns the top border's text, with each heading above its column."""
    line, start = [Segment(_TITLE)], -1
    for column, width in widths.items():
        if column != "name":
            at = start + width - len(column) if column in _FIGURES else start
            between = at - width_of(line)
            filler = f" {'─' * (between - 2)} " if between > 2 else " " * between
            line += [Segment(filler, rule), Segment(column, colors.heading)]
        start += width + gap
    return line


def _summary(overview: Overview, agents: int, height: int, colors: ColorScheme) -> Line:
    """Returns the bottom border's text: the overlaps, and the agents' number if some are hidden."""
    overlaps = overview.overlaps
    conflicts = sum(bool(task_marks.would_conflict(use, overview.agents)) for use in overlaps)
    parts = (
        (overlaps, f"{task_marks.OVERLAP_MARK} {count_of(len(overlaps), 'overlap')}", colors.faint),
        (conflicts, f"{task_marks.CONFLICT_MARK} {conflicts:,} would conflict", colors.bad),
        (0 < height < agents, f"{height:,} of {agents:,} agents", colors.faint),
    )
    shown = ([Segment(text, style)] for applies, text, style in parts if applies)
    return joined(shown, Segment(" · ", colors.faint))
