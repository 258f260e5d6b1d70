"""The list of a diff's files, and how a file's name and counts are drawn."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from textual.message import Message

from morse_core.text import storable
from morse_core.types.code import FilePatch
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import task_marks
from morse_tui.dashboard.widgets.cells import Line, inert_line, joined, spread, width_of
from morse_tui.dashboard.widgets.item_list import ItemList

COMMENT_MARK = "●"


class FileList(ItemList[FilePatch]):
    @dataclass
    class Chosen(Message):
        number: int

    def __init__(self) -> None:
        super().__init__()
        self.comments: Counter[str] = Counter()
        """The number of comments on each path."""
        self.conflicts: Collection[str] = ()

    @property
    def shows_cursor(self) -> bool:
        return True

    def identify(self, item: FilePatch) -> str:
        return item.path

    def choose(self, item: FilePatch) -> None:
        self.post_message(self.Chosen(self.cursor))

    def draw(self, item: FilePatch, width: int, colors: ColorScheme) -> list[Line]:
        count = self.comments[item.path]
        comments = [Segment(f"{COMMENT_MARK}{count}", colors.warn)] if count else []
        conflict = [Segment(task_marks.CONFLICT_MARK, colors.bad)] * (item.path in self.conflicts)
        right = joined([conflict, comments, counts(item, colors)], Segment(" "))
        name = path(item.path, width - width_of(right) - 3, colors)
        return [spread([status(item, colors), *name], right, width)]


def status(patch: FilePatch, colors: ColorScheme) -> Segment:
    letter, style = {
        "added": ("A", colors.good),
        "removed": ("D", colors.bad),
        "changed": ("M", colors.warn),
        "renamed": ("R", colors.accent),
    }[patch.status]
    return Segment(f"{letter} ", colors.strong + style)


def counts(patch: FilePatch, colors: ColorScheme) -> Line:
    if patch.is_binary:
        return [Segment("binary", colors.faint)]
    return task_marks.line_counts(patch.added, patch.removed, colors)


def path(name: str, width: int, colors: ColorScheme) -> Line:
    """Returns a path with its folder dimmed. A path that is too wide loses its start."""
    shown = inert_line(storable(name))
    if cell_len(shown) > width:
        shown = shown[-max(1, width) :]
        while shown and cell_len(shown) >= width:
            shown = shown[1:]
        shown = f"…{shown}"
    folder, slash, file = shown.rpartition("/")
    return [Segment(folder + slash, colors.soft), Segment(file, colors.strong)]
