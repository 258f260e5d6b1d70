"""Who is in the room, and what each is doing. Choosing an agent filters the log to it."""

from pathlib import PurePath

from rich.cells import cell_len
from rich.segment import Segment

from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.log import Filter
from morse_core.types.overview import Overview
from morse_tui.dashboard.events import FilterLog
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, clip, fit, inert_line, joined, spread, width_of
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.formatting import ago, roster_order

_FEWEST_ROWS_FOR_NOTES = 8
_SHORTEST_NOTE = 10
# A small room is laid out as if it had this many agents, so rows keep their height as they join.
_USUAL_AGENTS = 4
_PROBLEMS = {"permission": "needs permission", "error": "hit an error"}
_STOPS = {"asked": "stop asked", "obeyed": "stopped"}


class Roster(ItemList[Agent]):
    BORDER_TITLE = "Agents"

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0
        self._longest_name = 0
        self._dead: set[str] = set()

    def height_of(self, item: Agent, width: int) -> int:
        if self.size.height < _FEWEST_ROWS_FOR_NOTES:
            return 1
        return 3 if self.size.height >= 3 * max(len(self.items), _USUAL_AGENTS) else 2

    def show(self, overview: Overview) -> None:
        agents = [agent for agent in roster_order(overview) if not agent.is_operator]
        self._now, self._dead = overview.now, dead(overview)
        self._longest_name = max((cell_len(agent.name) for agent in agents), default=0)
        overlaps = f" · {task_marks.OVERLAP_MARK} {count_of(len(overview.overlaps), 'overlap')}"
        if conflicts := sum(bool(task_marks.would_conflict(u, agents)) for u in overview.overlaps):
            overlaps += f" · {task_marks.CONFLICT_MARK} {conflicts:,}"
        if (title := f"Agents{overlaps * bool(overview.overlaps)}") != self.border_title:
            self.border_title = title
        self.set_items(agents)

    def identify(self, item: Agent) -> str:
        return item.name

    def choose(self, item: Agent) -> None:
        self.post_message(FilterLog(Filter(agent=item.name)))

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("Nobody has joined yet.", colors.faint)]

    def draw(self, item: Agent, width: int, colors: ColorScheme) -> list[Line]:
        name = [Segment(item.name, colors.agent(item.name))]
        left = [
            marks.presence(item.presence, colors),
            *fit(name, min(self._longest_name, width // 3)),
            Segment("  "),
            *status(item, colors, has_died=item.name in self._dead),
        ]
        unread = [Segment(f"{item.unread:,} unread", colors.soft)] if item.unread else []
        if self.height_of(item, width) == 1:
            return [_one_row(item, left, unread, width, colors)]
        return self._several_rows(item, left, unread, width, colors)

    def _several_rows(
        self, item: Agent, left: Line, unread: Line, width: int, colors: ColorScheme
    ) -> list[Line]:
        """Returns the row that starts with `left`, then one or two with the note and profile."""
        task, note = _task_and_note(item, colors)
        note = joined([task, note], Segment(" "))
        notices = marks.notices(item.notices, colors)
        if changes := task_marks.changes(item, colors):
            left += [Segment("  "), *changes]
        left += _branch_and_worktree(item, width - width_of(left + notices) - 2, colors)
        last_seen = Segment(f"seen {ago(self._now - item.seen_at)}", colors.faint)
        seen = [] if item.presence == "parked" else [last_seen]
        profile = [Segment(_profile(item, width - 3 - width_of(seen)), colors.faint)]
        lines = [(note, unread), (profile, seen)]
        if self.height_of(item, width) == 2:
            lines = [(note or profile, unread or seen)]
        return [
            spread(left, notices, width),
            *(spread([Segment("  "), *words], right, width) for words, right in lines),
        ]


def _one_row(agent: Agent, left: Line, unread: Line, width: int, colors: ColorScheme) -> Line:
    """Returns the row that starts with `left`, with the task and the note if they fit."""
    task, note = _task_and_note(agent, colors)
    right = joined([unread, marks.notices_briefly(agent.notices, colors)], Segment(" "))
    if width_of(left + task + right) + 2 <= width:
        left = joined([left, task], Segment(" "))
    if width_of(left + (changes := task_marks.changes(agent, colors)) + right) + 2 <= width:
        left = joined([left, changes], Segment(" "))
    has_room = width - width_of(left + right) > _SHORTEST_NOTE
    return spread(joined([left, note if has_room else []], Segment(" ")), right, width)


def _task_and_note(agent: Agent, colors: ColorScheme) -> tuple[Line, Line]:
    if agent.stop and agent.stop_note:  # beside a task's id, the note would look like its title
        return [], [Segment(f"“{inert_line(agent.stop_note)}”", colors.soft)]
    more = f"+{len(agent.tasks) - 1}" if len(agent.tasks) > 1 else ""
    task = [Segment(f"#{agent.tasks[0]}{more}", colors.code)] if agent.tasks else []
    return task, [Segment(inert_line(agent.note), colors.soft)] if agent.note else []


def _branch_and_worktree(agent: Agent, width: int, colors: ColorScheme) -> Line:
    """Returns the agent's branch and worktree folder, in the longest form that fits.

    The folder is left out if the branch is named after it.
    """
    folder = PurePath(agent.worktree or "").name
    branch = f" on {agent.branch}" if agent.branch else ""
    worktree = f" in {folder}" if folder and not branch.endswith(f"/{folder}") else ""
    forms = (branch + worktree, branch or worktree, agent.branch or folder)
    shown = [f"  {inert_line(form.strip())}" for form in forms if form]
    if not shown or width < _SHORTEST_NOTE:
        return []
    words = next((form for form in shown if cell_len(form) <= width), shown[-1])
    return clip([Segment(words, colors.faint)], width)


def _profile(agent: Agent, width: int) -> str:
    """Returns the agent's role, starter, skills and harness, less the harness if space is short."""
    starter = agent.started_by and f"started by {agent.started_by}"
    facts = [fact for fact in (agent.role, starter, ", ".join(agent.skills)) if fact]
    whole = inert_line(" · ".join([*facts, agent.harness] if agent.harness else facts))
    return whole if cell_len(whole) <= width or not facts else inert_line(" · ".join(facts))


def dead(overview: Overview) -> set[str]:
    return {name for stall in overview.stalls if stall.kind == "died" for name in stall.agents}


def status(agent: Agent, colors: ColorScheme, *, has_died: bool) -> Line:
    """Returns the agent's status as the roster shows it.

    A stop or a problem replaces the status, since the agent has had no chance to update that.
    """
    stop = [Segment(f"{marks.STOP_MARK} {_STOPS[agent.stop]}", colors.bad)] if agent.stop else []
    problem = [Segment(_PROBLEMS[agent.problem], colors.bad)] if agent.problem else []
    if stop or problem:
        return joined([stop, problem], Segment(", ", colors.faint))
    if agent.awaiting:
        return [Segment(f"blocked → {', '.join(agent.awaiting)}", colors.warn)]
    if has_died:
        return [Segment("died working", colors.bad)]
    if agent.status == "working" and not agent.online:
        return [Segment("was working", colors.faint)]
    return [Segment(agent.status, marks.status_style(agent.status, colors))]
