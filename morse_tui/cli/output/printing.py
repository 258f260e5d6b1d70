"""Writes blocks and text to standard output: styled at a terminal, and plain when piped."""

import sys
from collections.abc import Callable, Iterable

from morse_core.errors import MorseError
from morse_core.text import visible
from morse_tui.cli.output.blocks import Block, Patch, Quote, Table, text_of


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def has_terminal() -> bool:
    """Returns whether there is a terminal on which a question can be asked and answered."""
    return bool(sys.stdin and sys.stdin.isatty()) and is_terminal()


def show(blocks: Iterable[Block]) -> None:
    blocks = (one.without_blank_columns() if isinstance(one, Table) else one for one in blocks)
    if is_terminal():
        from morse_tui.cli.output import styled  # noqa: PLC0415 - piped output is spared Rich

        text = styled.render(blocks)
    else:
        text = _render_plain(blocks)
    if text:
        write(text)


def write(text: str, end: str = "\n") -> None:
    """Prints `text` and flushes, so that mail counts as read only once it is really printed."""
    if sys.stdout is None:
        raise MorseError("Standard output is closed, so nothing can be printed.")
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        raise MorseError(f"Cannot write the output ({error.strerror}).") from error


def _render_plain(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Quote):
            lines += [f"  | {line}" for line in visible(block.text).removesuffix("\n").split("\n")]
        elif isinstance(block, Patch):
            # Its line endings stay, so that `git apply` accepts the patch of a CRLF file.
            lines.append("\r\n".join(map(visible, block.text.split("\r\n"))).removesuffix("\n"))
        elif isinstance(block, Table):
            lines += _plain_table(block)
        else:
            lines.append("".join(map(text_of, block)))
    return "\n".join(lines)


def _plain_table(table: Table) -> list[str]:
    rows = [list(map(text_of, row)) for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad: Callable[[str, int], str] = str.ljust
    return ["  ".join(map(pad, row, widths)).rstrip() for row in rows]
