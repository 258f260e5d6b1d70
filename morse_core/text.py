"""Makes other people's text safe to show: characters that control a terminal are escaped."""

import os
import re
from collections.abc import Sequence

# C0 (less tab and line feed), DEL and C1; bidi controls; line separators; lone surrogates.
_ACTIVE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
ACTIVE_CHARACTER = f"[{_ACTIVE}]"
"""A regular expression, left uncompiled because that is slow and most commands never need it."""


def visible(text: str) -> str:
    r"""Returns `text` with each control character as `\uXXXX`, which JSON and TOON read back."""
    if text.isprintable():
        return text
    return re.sub(ACTIVE_CHARACTER, _as_escape, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Returns `text` made visible on one line, cut with an ellipsis at `limit` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return visible(text).replace("\n", "⏎").replace("\t", " ")


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _as_escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def some_of(items: Sequence[str], most: int = 5, total: int | None = None) -> str:
    """Returns the first few items on one line, and how many more of the `total` there are."""
    more = (len(items) if total is None else total) - most
    listed = ", ".join(one_line(item, 200) for item in items[:most])
    return f"{listed} and {more:,} more" if more > 0 else listed


def quoted(text: str) -> str:
    """Returns `text` with `>` before each line, so that none can pass for morse's own words."""
    return "\n".join(f"> {line}" for line in visible(text).split("\n"))


def plain_output(line: str) -> str:
    """Returns a line of a program's output without its colour and cursor codes."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", line)


def storable(name: str | os.PathLike[str]) -> str:
    """Returns a file's name as UTF-8, which it need not be but which the store requires."""
    return os.fsencode(name).decode(errors="backslashreplace")
