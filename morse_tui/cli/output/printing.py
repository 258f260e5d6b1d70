"""Printing: Rich for a person at a terminal, plain when piped, JSON or TOON for scripts.

Text is only ever passed as spans, never as markup, and is made visible on the way out.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from morse_core import Member
from morse_core.api import shapes
from morse_core.config.settings import Settings
from morse_core.errors import InputError, MorseError
from morse_core.rules.notices import Stop
from morse_core.text import count_of, one_line, visible
from morse_tui.cli import _split

if TYPE_CHECKING:
    from rich.text import Text

Span = str | tuple[str, str]
"""Text, or text and its Rich style."""


class Quote(NamedTuple):
    """Somebody's words. Every line is set in, so that none can pass for one of ours."""

    text: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[Span]]

    def without_blank_columns(self) -> "Table":
        used = [n for n in range(len(self.headings)) if any(_words(row[n]) for row in self.rows)]
        headings, rows = [self.headings[n] for n in used], [[r[n] for n in used] for r in self.rows]
        return Table(headings, rows) if used else self


Block = list[Span] | Quote | Table


class Output:
    def __init__(self, json: bool = False, toon: bool = False) -> None:
        if json and toon:
            raise InputError("--json and --toon cannot be combined. Choose one.")
        self._json, self._toon = json, toon
        self.agent: Member | None = None
        """The agent that runs the command. Its result says if it is stopped, or in a loop."""
        self.joined_as_new: Callable[[], str | None] = lambda: None
        """What to say if the command has put a new name on the roster."""

    @property
    def is_data(self) -> bool:
        return self._json or self._toon

    @property
    def is_for_a_person(self) -> bool:
        return not self.is_data and is_terminal()

    def result(self, shape: shapes.Shape, blocks: Iterable[Block]) -> None:
        standing = shapes.standing(self.agent) if self.agent else {}
        unread = standing.pop("unread", None)
        welcome = self.joined_as_new()
        if self._json or self._toon:
            shape = shape | standing | shapes.said(joined_as_new=welcome)
            write(shapes.encode(shape, "json" if self._json else "toon"))
        else:
            last: list[Block] = [[(welcome, "yellow")]] if welcome else []
            # A command whose result counts the unread mail has its own words for it.
            if self.agent and unread and not (self.agent.stopped or "unread" in shape):
                inbox = next_command(self.agent.name, "inbox")
                last.append([(f"{count_of(unread, 'message')} unread: {inbox}", "dim")])
            show(chain(_standing_blocks(standing), blocks, last))


def _standing_blocks(standing: shapes.Shape) -> Iterator[Block]:
    if stopped := standing.get("stopped"):
        stop = Stop(None if stopped is True else stopped)
        yield [(stop.text(parks=not Settings().is_woken, shell=True), "bold red")]
    if loop := standing.get("loop"):
        yield [(f"[morse] {loop}", "yellow")]


def next_command(name: str | None, words: str) -> str:
    """A command to suggest. Without the same options it would act as the person, or elsewhere."""
    settings = Settings()
    if name and not (settings.agent or settings.is_operator(name)):
        words += f" --as {name}"
    if _split(sys.argv[1:]).room:
        words += f" --room {settings.room}"
    return f"morse {words}"


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def show(blocks: Iterable[Block]) -> None:
    blocks = (one.without_blank_columns() if isinstance(one, Table) else one for one in blocks)
    text = (rendered if is_terminal() else _plain)(blocks)
    if text:
        write(text)


def write(text: str, end: str = "\n") -> None:
    """Flushes at once, so that mail is not taken as read until it has really been printed."""
    if sys.stdout is None:
        raise MorseError("Standard output is closed, so nothing can be printed.")
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        raise MorseError(f"Cannot write the output ({error.strerror}).") from error


def _plain(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Quote):
            lines += [f"  | {line}" for line in visible(block.text).removesuffix("\n").split("\n")]
        elif isinstance(block, Table):
            lines += _plain_table(block)
        else:
            lines.append("".join(map(_words, block)))
    return "\n".join(lines)


def _plain_table(table: Table) -> list[str]:
    rows = [list(map(_words, row)) for row in (table.headings, *table.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad: Callable[[str, int], str] = str.ljust
    return ["  ".join(map(pad, row, widths)).rstrip() for row in rows]


def rendered(blocks: Iterable[Block]) -> str:
    from rich import console, padding, table, text

    screen = console.Console(markup=False, highlight=False, emoji=False)
    with screen.capture() as captured:
        for block in blocks:
            if isinstance(block, Quote):
                words = text.Text(visible(block.text).removesuffix("\n"))
                screen.print(padding.Padding(words, (0, 0, 0, 4), expand=False))
            elif isinstance(block, Table):
                grid = table.Table(box=None, pad_edge=False, show_header=bool(block.headings))
                for heading in block.headings:
                    grid.add_column(heading, header_style="dim", overflow="fold")
                for row in block.rows:
                    grid.add_row(*(_styled([cell]) for cell in row))
                screen.print(grid)
            else:
                screen.print(_styled(block))
    return captured.get().removesuffix("\n")


def _styled(spans: Sequence[Span]) -> "Text":
    from rich.text import Text

    return Text.assemble(*((_words(s), "" if isinstance(s, str) else s[1]) for s in spans))


def _words(span: Span) -> str:
    return one_line(span if isinstance(span, str) else span[0])
