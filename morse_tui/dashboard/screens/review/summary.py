"""The lines above the diff: whose work it is, its task and note, and what landing would do."""

from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from morse_core.git.history import PREDICTING_VERSION
from morse_core.text import count_of, some_of, storable
from morse_core.types.code import TaskCode
from morse_tui.dashboard.state.reviews import Work
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, at_most, clip, inert_line, joined, spread, wrap
from morse_tui.dashboard.widgets.lines import LinesWidget

_SCREEN_ROWS_PER_FACT_ROW = 12
_LABEL_WIDTH = 8


class ReviewHeader(LinesWidget):
    work: Work | None = None

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        brand = [Segment(" review ", colors.brand), Segment(" ")]
        if self.work is None:
            return [brand]
        review, task = self.work.review, self.work.task
        title = inert_line(task.title) if task else f"All that {review.agent} has changed"
        number = [Segment(f"#{task.id} ", colors.code)] if task else []
        route = [
            Segment(review.agent, colors.agent(review.agent)),
            Segment(" → ", colors.faint),
            *clip([Segment(inert_line(review.base), colors.text)], width // 5),
        ]
        commit = [Segment(review.commit[:8], colors.faint)] if review.commit else []
        added, removed = (sum(f.added for f in review.files), sum(f.removed for f in review.files))
        right = joined(
            [route, commit, task_marks.line_counts(added, removed, colors)], Segment("  ")
        )
        left = [*brand, *number, Segment(title, colors.strong)]
        return [spread(left, [*right, Segment(" ")], width)]


class ReviewFacts(LinesWidget):
    work: Work | None = None

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        if (work := self.work) is None:
            return []
        review, lines = work.review, list[Line]()
        most = max(1, self.app.size.height // _SCREEN_ROWS_PER_FACT_ROW)

        def fact(label: str, text: str, label_style: Style, style: Style) -> None:
            rows = wrap(Text(inert_line(text), style), width - _LABEL_WIDTH)
            for number, row in enumerate(at_most(rows, most)):
                lines.append(
                    [Segment(f"{'' if number else label:{_LABEL_WIDTH}}", label_style), *row]
                )

        if work.task and work.task.note:
            fact("note", work.task.note, colors.faint, colors.text)
        if review.comes_along:
            fact("brings", _tasks(review.comes_along), colors.faint, colors.warn)
        if review.conflicts:
            where = some_of([storable(path) for path in review.conflicts])
            text = f"It conflicts with {review.base} in {where}."
            fact(task_marks.CONFLICT_MARK, text, colors.bad, colors.bad)
        elif review.conflicts is None:
            version = ".".join(map(str, PREDICTING_VERSION))
            fact("", f"Predicting conflicts needs git {version}.", colors.faint, colors.faint)
        if work.task and work.task.landed:
            fact("✓", f"It has landed on {review.base}.", colors.good, colors.good)
        elif review.files and (why := work.why_it_cannot_land):
            fact(marks.STALL_MARK, why, colors.warn, colors.warn)
        return lines


def _tasks(tasks: tuple[TaskCode, ...]) -> str:
    """Returns the tasks with their titles. Of several, all the ids come first, to stay in view."""
    if len(tasks) == 1:
        return f"#{tasks[0].id} {tasks[0].title}"
    ids = task_marks.numbers(tuple(task.id for task in tasks))
    return f"{count_of(len(tasks), 'task')}, {ids}: {' · '.join(task.title for task in tasks)}"
