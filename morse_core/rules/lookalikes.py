"""Tells whether one name could pass for another, by Unicode's table of confusable characters."""

import unicodedata

from morse_core import lazy, names


def passes_for(name: str, other: str) -> bool:
    """Returns whether two different names look the same, as with a Cyrillic letter for a Latin."""
    return names.key(name) != names.key(other) and bool(_shapes(name) & _shapes(other))


def _shapes(name: str) -> set[str]:
    """Returns how the name looks as it is written, and in small letters."""
    plain = unicodedata.normalize("NFKD", name)
    return {_shape(_shape(text).casefold()) for text in (plain, plain.casefold())}


def _shape(text: str) -> str:
    return "".join(map(_prototype, text))


def _prototype(character: str) -> str:
    """Returns the text that stands for all that look like the character.

    The table links each lookalike to its prototype alone, so the prototype has the most links.
    """
    links = lazy.confusables.confusables_data
    alike = [character, *(link["c"] for link in links.get(character, ()))]
    return max(alike, key=lambda text: (len(links.get(text, ())), text))
