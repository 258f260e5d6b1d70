"""The blocks that a command's output is made of: lines, quotes and tables.

Text travels as spans and never as markup, and its control characters are made visible when printed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from morse_core.text import one_line

Span = str | tuple[str, str]
"""A piece of text, alone or with its Rich style."""


class Quote(NamedTuple):
    """Text that an agent or a person wrote. It is indented, so no line can pass for morse's own."""

    text: str


class Patch(NamedTuple):
    """One file's diff. It needs no indent, since git puts a sign before each line."""

    text: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[Span]]
    cuts_last_column: bool = False
    """Whether a terminal cuts the last column short, to keep each row on one line."""

    def without_blank_columns(self) -> "Table":
        used = [n for n in range(len(self.headings)) if any(text_of(row[n]) for row in self.rows)]
        headings, rows = [self.headings[n] for n in used], [[r[n] for n in used] for r in self.rows]
        cuts = self.cuts_last_column and len(self.headings) - 1 in used
        return Table(headings, rows, cuts) if used else self


Block = list[Span] | Quote | Patch | Table
"""A list of spans is one line."""


def text_of(span: Span) -> str:
    """Returns a span's text without its style, as one line that is safe to print."""
    return one_line(span if isinstance(span, str) else span[0])
