"""Lays one message out as rows. The receipt has a slot beside them, so it changes in place."""

import re
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from morse_core.text import count_of
from morse_core.types.mail import Message
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import (
    Line,
    at_most,
    clock_time,
    day,
    fit,
    inert,
    inert_line,
    wrap,
)
from morse_tui.formatting import telling_subject

MOST_BODY_ROWS = 4
_MOST_SYSTEM_ROWS = 2
_TIME_WIDTH = len("12:00 ")
_CODE = re.compile(r"`[^`\n]+`")


class Columns(NamedTuple):
    route: int
    body: int
    receipt: int

    @classmethod
    def within(cls, width: int) -> "Columns":
        route = min(28, max(21 if width >= 80 else 19 if width >= 60 else 13, width // 5))
        receipt = 14 if width >= 80 else 12 if width >= 70 else 3
        return cls(route, max(4, width - _TIME_WIDTH - route - 3 - receipt), receipt)

    @property
    def before_receipt(self) -> int:
        return _TIME_WIDTH + self.route + 3 + self.body


def lay_out(
    message: Message, count: int, columns: Columns, colors: ColorScheme, query: str
) -> list[Line]:
    """Returns the rows of a message, each `columns.before_receipt` cells wide."""
    system = message.kind == "system"
    own = [marks.person(colors)] if message.person else []
    route = [] if system else [*own, *marks.route(message, colors, columns.route - 2 * len(own))]
    lead = [
        Segment(f"{clock_time(message.at)} ", colors.faint),
        *fit(route, columns.route + 1),
        marks.kind(message.kind, colors),
    ]
    indent = [Segment(" " * (columns.before_receipt - columns.body))]
    return [
        [*(indent if number else lead), *fit(row, columns.body)]
        for number, row in enumerate(_body(message, count, columns.body, colors, query))
    ]


def day_break(message: Message, width: int, colors: ColorScheme) -> Line:
    return _rule(Segment(f" {day(message.at)} ", colors.faint), width, colors.rule)


def left_off_break(width: int, colors: ColorScheme) -> Line:
    return _rule(Segment(" you left off here ", colors.warn), width, colors.warn)


def _rule(label: Segment, width: int, style: Style) -> Line:
    spare = max(0, width - label.cell_length)
    left, right = (Segment("─" * cells, style) for cells in (spare // 2, spare - spare // 2))
    return fit([left, label, right], width)


def _body(message: Message, count: int, width: int, colors: ColorScheme, query: str) -> list[Line]:
    lines = [line.rstrip() for line in inert(message.body).split("\n") if line.strip()]
    text = _body_text(message, count, lines, colors)[: width * (MOST_BODY_ROWS + 2)]
    text.style = colors.faint if message.kind == "system" else colors.text
    _highlight(text, query, colors)
    rows = wrap(text, width)
    if message.kind == "system" and len(rows) > _MOST_SYSTEM_ROWS:
        return at_most(rows, _MOST_SYSTEM_ROWS)
    if len(rows) <= MOST_BODY_ROWS and not message.cut:
        return rows
    if message.cut or len(lines) <= MOST_BODY_ROWS:
        size = count_of(len(message.subject or "") + len(message.body) + message.cut, "character")
    else:
        size = count_of(len(lines), "line")
    return [*rows[: MOST_BODY_ROWS - 1], [Segment(f"… {size} in all", colors.faint)]]


def _body_text(message: Message, count: int, lines: list[str], colors: ColorScheme) -> Text:
    """Returns the first lines of a body, after any repeat count, task id and subject."""
    text = Text()
    if count > 1:
        text.append(f"×{count} ", colors.strong + colors.warn)
    if message.kind == "task":
        text.append(f"{message.id} ", colors.strong + colors.code)
    if subject := telling_subject(message):
        text.append(f"{inert_line(subject)} · ", colors.strong)
    text.append("\n".join(lines[: MOST_BODY_ROWS + 1]))
    return text


def _highlight(text: Text, query: str, colors: ColorScheme) -> None:
    """Styles the code spans in `text`, and the words that were searched for."""
    for code in _CODE.finditer(text.plain):
        text.stylize(colors.faint, *code.span())
        text.stylize(colors.code, code.start() + 1, code.end() - 1)
    if query:
        text.highlight_words(query.split(), colors.found, case_sensitive=False)
