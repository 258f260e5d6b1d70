"""Renders a body as Markdown, with no active links and no hidden text."""

from typing import ClassVar

from markdown_it.token import Token
from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, ListItem, Markdown, MarkdownElement, TableElement
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.theme import Theme

from morse_tui.dashboard.screens.thread.parsing import parse
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import CONSOLE, Line, inert

# Past this, Markdown would take seconds to lay out, so the body is shown as it was written.
MOST_MARKDOWN_CHARACTERS = 20_000


def lay_out(body: str, width: int, colors: ColorScheme) -> list[Line]:
    text, width = inert(body), max(4, width)
    if len(text) > MOST_MARKDOWN_CHARACTERS:
        rows = (row for line in text.split("\n") for row in _chopped(line, width))
        return [[Segment(row)] for row in rows]
    document = _Document("", code_theme=colors.code_theme, hyperlinks=False)
    document.parsed = parse(text, width)
    console = Console(file=CONSOLE.file, width=width, theme=_theme(colors), legacy_windows=False)
    lines = console.render_lines(document, pad=False)
    while lines and not any(segment.text.strip() for segment in lines[0]):
        del lines[0]
    return lines or [[Segment(row)] for row in _chopped(text.replace("\n", " "), width)]


def _chopped(line: str, width: int) -> list[str]:
    if line.isascii():
        return [line[start : start + width] for start in range(0, len(line) or 1, width)]
    return chop_cells(line, width)


def _theme(colors: ColorScheme) -> Theme:
    styles: dict[str, Style] = {
        "code": colors.code,
        "code_block": colors.panel,
        "block_quote": colors.soft,
        "hr": colors.rule,
        "list": colors.text,
        "item.bullet": colors.accent,
        "item.number": colors.accent,
        "table.border": colors.rule,
        "table.header": colors.strong,
        **{f"h{level}": colors.strong + colors.accent for level in range(1, 7)},
    }
    return Theme({f"markdown.{name}": style for name, style in styles.items()})


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        background = console.get_style("markdown.code_block").bgcolor
        yield Syntax(
            str(self.text).rstrip(),
            self.lexer_name,
            theme=self.theme,
            word_wrap=True,
            padding=(0, 1),
            background_color=background.name if background else None,
        )


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Item(ListItem):
    """A list item that keeps its written number, where Rich would renumber it."""

    written = 0

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> "_Item":
        item = cls()
        item.written = int(token.info or 0)
        return item

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        return super().render_number(console, options, self.written, max(self.written, last_number))


class _Document(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
        "list_item_open": _Item,
    }
