"""How a task, an agent's changes and an overlap are drawn, wherever they appear."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.tasks import FileUse, Task, TaskState
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, inert_line, joined

STATE_MARKS: dict[TaskState, str] = {
    "waiting": "◌",
    "open": "□",
    "taken": "▶",
    "done": "✓",
    "cancelled": "×",
}
OVERLAP_MARK, CONFLICT_MARK, REVIEW_MARK = "≈", "≠", "±"


def state_style(state: TaskState, colors: ColorScheme) -> Style:
    styles = {"waiting": colors.soft, "open": colors.warn, "taken": colors.accent}
    return (styles | {"done": colors.good, "cancelled": colors.faint})[state]


def state(task: Task, colors: ColorScheme) -> Segment:
    """Returns the task's state, as in `▶ taken api`. The log shortens it as it does a receipt."""
    owner = f" {task.owner}" if task.state == "taken" else ""
    word = "landed" if task.landed else task.state
    return Segment(f"{STATE_MARKS[task.state]} {word}{owner}", state_style(task.state, colors))


def numbers(ids: tuple[int, ...]) -> str:
    return " ".join(f"#{number}" for number in ids)


def who(task: Task, colors: ColorScheme) -> Line:
    """Returns the task's owner, or else who may take the task if it is unfinished."""
    if task.owner:
        return [Segment(task.owner, colors.agent(task.owner))]
    if task.state in ("done", "cancelled"):
        return []
    return [Segment(inert_line(f"for {','.join(task.to) or 'anyone'}"), colors.soft)]


def landing(task: Task, colors: ColorScheme) -> Line:
    """Returns whether a done task's code has landed, or nothing for a task with no code."""
    if task.state != "done" or not task.commit:
        return []
    if task.landed:
        return [Segment("landed", colors.good)]
    return [Segment(f"{REVIEW_MARK} review", colors.warn)]


def line_counts(added: int, removed: int, colors: ColorScheme) -> Line:
    plus = [Segment(f"+{added:,}", colors.good)] if added else []
    minus = [Segment(f"−{removed:,}", colors.bad)] if removed else []
    return joined([plus, minus], Segment(" "))


def changes(agent: Agent, colors: ColorScheme) -> Line:
    """Returns the lines that an agent has changed, and a mark if they would conflict."""
    if not (own := agent.changes) or not own.file_count:
        return []
    conflict = [Segment(CONFLICT_MARK, colors.bad)] if own.conflicts else []
    counts = line_counts(own.added, own.removed, colors)
    files = [Segment(count_of(own.file_count, "file"), colors.soft)]
    return joined([counts or files, conflict], Segment(" "))


def facts(task: Task, colors: ColorScheme) -> list[Line]:
    """Returns a line with the task's state, and a second with any note and paths."""

    def fact(name: str, value: str | None, style: Style = colors.text) -> Line:
        words = [Segment(f"{name} ", colors.faint), Segment(inert_line(value or ""), style)]
        return words if value else []

    progress = [
        [Segment(f"{STATE_MARKS[task.state]} {task.state}", state_style(task.state, colors))],
        who(task, colors),
        landing(task, colors),
        fact("waits on", numbers(task.waits_on), colors.warn),
        fact("after", numbers(tuple(n for n in task.after if n not in task.waits_on))),
        fact("from", task.author, colors.agent(task.author)),
    ]
    rest = [fact("note", task.note), fact("paths", " ".join(task.paths), colors.code)]
    return [line for parts in (progress, rest) if (line := joined(parts, Segment("  ")))]


def would_conflict(use: FileUse, roster: Sequence[Agent]) -> bool | None:
    """Returns whether the edits of a file would conflict, or `None` if git has not said."""
    editors = {edit.agent for edit in use.edits}
    verdicts = {
        None if shared.conflicting is None else use.path in shared.conflicting
        for agent in roster
        if agent.changes and agent.name in editors
        for shared in agent.changes.overlaps
        if use.path in shared.files
    }
    return True if True in verdicts else False if verdicts == {False} else None


def overlap(use: FileUse, roster: Sequence[Agent], colors: ColorScheme) -> Line:
    agents = sorted({edit.agent for edit in use.edits})
    mark, ending, style = {
        True: (CONFLICT_MARK, ", and would conflict", colors.bad),
        False: (OVERLAP_MARK, ", and merges cleanly", colors.soft),
        None: (OVERLAP_MARK, " in different worktrees", colors.faint),
    }[would_conflict(use, roster)]
    return [
        Segment(f"{mark} ", style),
        Segment(inert_line(use.path), colors.code),
        Segment(" was edited by ", colors.faint),
        *joined(([Segment(a, colors.agent(a))] for a in agents), Segment(", ", colors.faint)),
        Segment(ending, style),
    ]
