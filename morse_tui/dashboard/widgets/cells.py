"""Builds lines of an exact width, and makes text that others wrote safe to draw."""

import io
import re
import time
from collections.abc import Iterable

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from morse_core.text import one_line, visible

Line = list[Segment]

CONSOLE = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False)
"""The console that lays text out. Nothing is printed to it."""

# Terminals disagree on the width of joined, toned and restyled emoji, but not of their parts.
_EMOJI_MODIFIERS = re.compile(
    "[\ufe0e\ufe0f\u20e3\U0001f3fb-\U0001f3ff]|\u200d(?=[\u2190-\u2bff\U0001f000-\U0001faff])"
)
_LONGEST_FIELD = 2000


def inert(text: str) -> str:
    """Returns `text` with its line breaks, but nothing that could control or shift a terminal."""
    return _EMOJI_MODIFIERS.sub("", visible(text)).expandtabs(4)


def inert_line(text: str) -> str:
    """Returns `text` made safe as `inert` does, but on one line and of limited length."""
    return _EMOJI_MODIFIERS.sub("", one_line(text, _LONGEST_FIELD))


def width_of(line: Iterable[Segment]) -> int:
    return sum(cell_len(segment.text) for segment in line)


def clip(line: Line, width: int) -> Line:
    """Returns the line cut to at most `width` cells, with an ellipsis if anything was cut."""
    if width_of(line) <= width:
        return line
    if width < 1:
        return []
    kept = Segment.adjust_line_length(line, width - 1)
    return [*kept, Segment("…", kept[-1].style if kept else None)]


def fit(line: Line, width: int) -> Line:
    """Returns the line cut or padded to exactly `width` cells."""
    kept = clip(line, width)
    return [*kept, Segment(" " * (width - width_of(kept)))]


def spread(left: Line, right: Line, width: int) -> Line:
    """Returns one line with `right` aligned right. `left` is clipped if both do not fit."""
    right = clip(right, width)
    room = width - width_of(right)
    return [*fit(clip(left, room - bool(right)), room), *right]


def joined(parts: Iterable[Line], separator: Segment) -> Line:
    """Returns the parts that are not empty, with `separator` between them."""
    line: Line = []
    for part in filter(None, parts):
        line += [separator, *part] if line else part
    return line


def wrap(text: Text, width: int) -> list[Line]:
    rows = text.wrap(CONSOLE, max(width, 2), overflow="fold")
    for row in rows:
        row.rstrip()
    return [list(Segment.apply_style(row.render(CONSOLE), _style(text))) for row in rows]


def at_most(rows: list[Line], most: int) -> list[Line]:
    """Returns at most `most` rows. The last takes in the rest, and is clipped when it is drawn."""
    if len(rows) <= most:
        return rows
    return [*rows[: most - 1], joined(rows[most - 1 :], Segment(" "))]


def as_text(line: Line) -> Text:
    return Text.assemble(*((segment.text, segment.style or "") for segment in line))


def clock_time(at: float, *, seconds: bool = False) -> str:
    return time.strftime("%H:%M:%S" if seconds else "%H:%M", time.localtime(at))


def day(at: float) -> str:
    moment = time.localtime(at)
    return time.strftime(f"%A {moment.tm_mday} %B %Y", moment)


def _style(text: Text) -> Style | None:
    return text.style if isinstance(text.style, Style) else None
