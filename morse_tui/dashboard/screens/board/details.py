"""The lines under the board's columns: the chosen task in full, and the overlaps."""

from collections.abc import Sequence

from rich.segment import Segment

from morse_core.types.agents import Agent
from morse_core.types.tasks import FileUse, Task
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import task_marks
from morse_tui.dashboard.widgets.cells import Line, inert_line, spread
from morse_tui.dashboard.widgets.lines import LinesWidget

_ROWS_PER_OVERLAP = 13
_NO_TASKS = "No tasks yet. Press + to add one, or ask an agent to plan the work as tasks."


class TaskDetails(LinesWidget):
    chosen: Task | None = None
    is_board_empty = False

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if (task := self.chosen) is None:
            return [[Segment(_NO_TASKS, colors.soft)]] if self.is_board_empty else []
        title = Segment(inert_line(task.title), colors.strong)
        return [[Segment(f"#{task.id} ", colors.faint), title], *task_marks.facts(task, colors)]


class Overlaps(LinesWidget):
    uses: Sequence[FileUse] = ()
    roster: Sequence[Agent] = ()

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        most = max(1, self.app.size.height // _ROWS_PER_OVERLAP)
        lines = [task_marks.overlap(use, self.roster, colors) for use in self.uses[:most]]
        if more := len(self.uses) - len(lines):
            rest = [Segment(f"{more:,} more in morse files", colors.soft)]
            lines[-1] = spread(lines[-1], rest, width)
        return lines
