"""Parses a body as Markdown, without the features that would hide or change its text.

Agents write paths, globs and sums without backticks, so ambiguous markup is kept as text.
"""

from markdown_it import MarkdownIt
from markdown_it.token import Token

_NARROWEST_COLUMN = 6


def _parser() -> MarkdownIt:
    # An entity could spell a bidi control. Links, references, images, HTML and escapes would each
    # hide text; left unparsed, an address is there to read and does nothing.
    return (
        MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
        .enable("strikethrough")
        .disable(["entity", "link", "autolink", "reference", "image", "escape"])
    )


_WITH_TABLES, _WITHOUT_TABLES = _parser().enable("table"), _parser()


def parse(text: str, width: int) -> list[Token]:
    tokens = _WITH_TABLES.parse(text)
    if not _rows_are_whole(tokens, text.split("\n"), width):
        tokens = _WITHOUT_TABLES.parse(text)
    for token in tokens:
        _keep_ambiguous_marks(token.children or [])
    return tokens


def _rows_are_whole(tokens: list[Token], lines: list[str], width: int) -> bool:
    """Returns whether every table can be drawn without losing text.

    The parser drops a row's surplus cells, and Rich leaves out a column that has no room.
    """
    source, cells = "", list[str]()
    for token in tokens:
        if token.type == "tr_open" and token.map:
            source, cells = lines[token.map[0]], []
        elif token.type == "inline":
            cells.append(token.content)
        elif token.type == "tr_close" and (
            _cell_text(source) != _cell_text("".join(cells))
            or len(cells) * _NARROWEST_COLUMN > width
        ):
            return False
    return True


def _cell_text(text: str) -> str:
    return "".join(character for character in text if character not in "|\\> ")


def _keep_ambiguous_marks(inline: list[Token]) -> None:
    """Turns emphasis marks back into text, except for asterisks at the start of a word.

    This keeps `__init__.py`, `2*3*4` and `src/**/*` as written. Line breaks are kept too.
    """
    literal: list[bool] = []
    before = " "
    for token in inline:
        if token.type == "softbreak":  # agents break their lines on purpose
            token.type = "hardbreak"
        elif token.type in ("em_open", "strong_open"):
            literal.append(token.markup[0] == "_" or not (before.isspace() or before in "([\"'“"))
            _show_as_text(token, literal[-1])
        elif token.type in ("em_close", "strong_close"):
            _show_as_text(token, literal.pop())
        before = " " if token.type == "hardbreak" else token.content[-1:] or before


def _show_as_text(mark: Token, wanted: bool) -> None:
    if wanted:
        mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
