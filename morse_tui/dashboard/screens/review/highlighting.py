"""Colours a file's code a block at a time, so that only what is shown is ever highlighted."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from os.path import commonprefix
from pathlib import PurePosixPath

from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from morse_tui.dashboard.screens.review.rows import CODE_KINDS, Row
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import inert

_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 30, 90
_LONGEST_HIGHLIGHTED = 400
# Pygments knows most languages by their suffix. Its search by file name takes a tenth of a second.
_LANGUAGES = {
    "yml": "yaml", "h": "c", "hpp": "cpp", "cc": "cpp", "mjs": "js", "cjs": "js", "kt": "kotlin",
    "pyi": "py", "htm": "html", "svg": "xml", "txt": "text",
}  # fmt: skip


class Highlighter:
    def __init__(self, path: str, lines: Sequence[Row], colors: ColorScheme) -> None:
        self.lines, self.colors = lines, colors
        name = PurePosixPath(path)
        suffix = (name.suffix[1:] or name.name).lower()
        self._syntax = _syntax(_LANGUAGES.get(suffix, suffix), colors)
        self._starts = [*_block_starts(lines), len(lines)]
        self._done: dict[int, Text] = {}

    def text_of(self, row: Row) -> Text:
        """Returns a line of code in its colours, and safe to draw."""
        if row.position not in self._done:
            block = bisect_right(self._starts, row.position)
            rows = self.lines[self._starts[block - 1] : self._starts[block]]
            self._highlight([one for one in rows if one.kind in CODE_KINDS])
        return self._done[row.position]

    def _highlight(self, rows: Sequence[Row]) -> None:
        """Highlights the old and the new code apart, since only each alone is a program."""
        if any(row.kind == "removed" for row in rows):
            self._highlight_side([row for row in rows if row.kind != "added"])
        self._highlight_side([row for row in rows if row.kind != "removed"])
        runs = [list(run) for _, run in groupby(rows, key=lambda row: row.kind)]
        for old, new in pairwise(runs):
            if (old[0].kind, new[0].kind, len(old)) == ("removed", "added", len(new)):
                for before, after in zip(old, new, strict=True):
                    self._mark_change(self._done[before.position], self._done[after.position])
        for row in rows:
            if row.text.endswith("\r"):
                self._done[row.position].append("␍", self.colors.faint)

    def _highlight_side(self, rows: Sequence[Row]) -> None:
        plain = [inert(row.text.removesuffix("\r")) for row in rows]
        code = "".join(f"{line if len(line) <= _LONGEST_HIGHLIGHTED else ''}\n" for line in plain)
        colored = self._syntax.highlight(code).split("\n", allow_blank=True)
        for number, (row, line) in enumerate(zip(rows, plain, strict=True)):
            # A lexer may drop characters, and a review must show every one.
            is_whole = number < len(colored) and colored[number].plain == line
            self._done[row.position] = colored[number] if is_whole else Text(line)

    def _mark_change(self, old: Text, new: Text) -> None:
        """Tints the part of a line that has changed, if much of the line has not."""
        if (longest := max(len(old), len(new))) > _LONGEST_HIGHLIGHTED:
            return
        start = len(commonprefix([old.plain, new.plain]))  # noqa: RUF071 - these are not paths
        end = len(commonprefix([old.plain[start:][::-1], new.plain[start:][::-1]]))  # noqa: RUF071
        if 3 * (start + end) >= longest:
            old.stylize(self.colors.removed_words, start, len(old) - end)
            new.stylize(self.colors.added_words, start, len(new) - end)


@cache
def _syntax(language: str, colors: ColorScheme) -> Syntax:
    lexer = Syntax("", language).lexer or "text"
    return Syntax("", lexer, theme=ANSISyntaxTheme(colors.tokens))


def _block_starts(lines: Sequence[Row]) -> Iterator[int]:
    """Yields where each block starts: at a hunk, or if possible where no string is likely open."""
    yield (start := 0)
    for above, row in pairwise(lines):
        length = row.position - start
        is_top_level = not above.text and row.text[:1].strip()
        if row.kind == "hunk" or length >= (
            _FEWEST_BLOCK_ROWS if is_top_level else _MOST_BLOCK_ROWS
        ):
            yield (start := row.position)
