"""Draws blocks and progress bars with Rich, for a terminal."""

from collections.abc import Iterable, Sequence

import rich.table
from rich.console import Console
from rich.padding import Padding
from rich.progress import Progress
from rich.text import Text

from morse_core.text import visible
from morse_tui.cli.output.blocks import Block, Patch, Quote, Span, Table, text_of

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_COLUMN_GAP = 2
_NARROWEST_CUT = 10
"""A column that would be cut narrower than this says nothing, so its row wraps instead."""


def render(blocks: Iterable[Block]) -> str:
    """Returns the blocks as text with colour codes, wrapped to the terminal's width."""
    console = Console(markup=False, highlight=False, emoji=False)
    with console.capture() as captured:
        for block in blocks:
            if isinstance(block, Quote):
                words = Text(visible(block.text).removesuffix("\n"))
                console.print(Padding(words, (0, 0, 0, 4), expand=False))
            elif isinstance(block, Patch):
                console.print(_patch(block), soft_wrap=True)
            elif isinstance(block, Table):
                console.print(_table(block, console.width))
            else:
                console.print(_line(block))
    return captured.get().removesuffix("\n")


def start_progress_bar() -> Progress:
    """Starts a bar of one task on standard error. The bar vanishes when it is stopped."""
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    bar.start()
    return bar


def _patch(patch: Patch) -> Text:
    header, mark, hunks = visible(patch.text).removesuffix("\n").partition("\n@@")
    lines = [Text(line, _LINE_STYLES.get(line[:1], "")) for line in (mark + hunks).split("\n")[1:]]
    return Text("\n").join([Text(header, "bold"), *lines])


def _table(table: Table, width: int) -> rich.table.Table:
    grid = rich.table.Table(box=None, pad_edge=False)
    for heading in table.headings:
        grid.add_column(heading, header_style="dim", overflow="fold")
    rows = [[_line([cell]) for cell in row] for row in table.rows]
    if table.cuts_last_column:
        _cut_last_column([[*map(Text, table.headings)], *rows], width)
    for row in rows:
        grid.add_row(*row)
    return grid


def _cut_last_column(rows: Sequence[Sequence[Text]], width: int) -> None:
    *others, last = zip(*rows, strict=True)
    left = width - sum(max(cell.cell_len for cell in column) + _COLUMN_GAP for column in others)
    if left >= _NARROWEST_CUT:
        for cell in last:
            cell.truncate(left, overflow="ellipsis")


def _line(spans: Sequence[Span]) -> Text:
    return Text.assemble(*((text_of(s), "" if isinstance(s, str) else s[1]) for s in spans))
