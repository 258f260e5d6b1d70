"""How a task and an overlap are drawn, wherever they appear."""

from rich.segment import Segment
from rich.style import Style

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
OVERLAP_MARK = "≈"


def state_style(state: TaskState, colors: ColorScheme) -> Style:
    styles = {"waiting": colors.soft, "open": colors.warn, "taken": colors.accent}
    return (styles | {"done": colors.good, "cancelled": colors.faint})[state]


def state(task: Task, colors: ColorScheme) -> Segment:
    """Returns the task's state, as in `▶ taken api`. The log shortens it as it does a receipt."""
    owner = f" {task.owner}" if task.state == "taken" else ""
    return Segment(
        f"{STATE_MARKS[task.state]} {task.state}{owner}", state_style(task.state, colors)
    )


def numbers(ids: tuple[int, ...]) -> str:
    return " ".join(f"#{number}" for number in ids)


def who(task: Task, colors: ColorScheme) -> Line:
    """Returns the task's owner, or else who may take the task if it is unfinished."""
    if task.owner:
        return [Segment(task.owner, colors.agent(task.owner))]
    if task.state in ("done", "cancelled"):
        return []
    return [Segment(inert_line(f"for {','.join(task.to) or 'anyone'}"), colors.soft)]


def facts(task: Task, colors: ColorScheme) -> list[Line]:
    """Returns a line with the task's state, and a second with any note and paths."""

    def fact(name: str, value: str | None, style: Style = colors.text) -> Line:
        words = [Segment(f"{name} ", colors.faint), Segment(inert_line(value or ""), style)]
        return words if value else []

    progress = [
        [Segment(f"{STATE_MARKS[task.state]} {task.state}", state_style(task.state, colors))],
        who(task, colors),
        fact("waits on", numbers(task.waits_on), colors.warn),
        fact("after", numbers(tuple(n for n in task.after if n not in task.waits_on))),
        fact("from", task.author, colors.agent(task.author)),
    ]
    rest = [fact("note", task.note), fact("paths", " ".join(task.paths), colors.code)]
    return [line for parts in (progress, rest) if (line := joined(parts, Segment("  ")))]


def overlap(use: FileUse, colors: ColorScheme) -> Line:
    agents = sorted({edit.agent for edit in use.edits})
    return [
        Segment(f"{OVERLAP_MARK} ", colors.soft),
        Segment(inert_line(use.path), colors.code),
        Segment(" was edited by ", colors.faint),
        *joined(([Segment(a, colors.agent(a))] for a in agents), Segment(", ", colors.faint)),
        Segment(" in different worktrees", colors.faint),
    ]
