"""Splits text into words for search. A query is only words, never an engine's query syntax.

SQLite's own Unicode tables are from 2012: they glue a newer emoji to the word beside it, and cut
words at vowel marks. So text is folded and split here, and an engine only stems English.
"""

import re
import unicodedata
from functools import cache

# Accents, the optional vowels of Hebrew and Arabic, and variation selectors.
_OPTIONAL_MARKS = (
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\u1ab0-\u1aff"
    "\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Scripts written without spaces. Each character is indexed as a word and sought as a phrase.
_UNSPACED = (
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)
_PLAIN_LETTERS = str.maketrans({"ı": "i", "ø": "o", "ł": "l", "đ": "d", "œ": "oe", "æ": "ae"})
# The endings that the stemmer removes. Half of one, as it is being typed, would match no stem.
_ENDINGS = "ing ed ment ation ization ational ness ance ence able ible ive ity ous ful ally ize"


def phrases(query: str, *, unfinished: bool) -> tuple[list[str], list[str] | None]:
    """Returns a query's phrases and, if it is `unfinished`, what the last may be the start of."""
    split = [re.findall(r"[0-9A-Za-z\x80-\U0010ffff]+", words(None, p)) for p in query.split()]
    found = [" ".join(phrase).lower() for phrase in split if phrase]
    if not (unfinished and found):
        return found, None
    return found, [f"{found[-1]}{rest}" for rest in _completions(found[-1])]


def words(subject: str | None, body: str) -> str:
    """Returns a message's text as it is indexed: folded, with its words set apart.

    Changing this needs a migration that rebuilds the index.
    """
    text = f"{subject}\n{body}" if subject else body
    if text.isascii():
        return text
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    plain = unicodedata.normalize("NFC", re.sub(_OPTIONAL_MARKS, "", folded))
    return plain.translate({ord(character): _indexed(character) for character in set(plain)})


@cache
def _indexed(character: str) -> str:
    """Returns what stands for a character in the index."""
    category = unicodedata.category(character)
    if category == "Cf" and character != "\u200b":  # a soft hyphen or a joiner, inside a word
        return ""
    # A character that this Python does not know is likeliest a new emoji.
    if category in ("So", "Cn") or re.match(_UNSPACED, character):
        return f" {character} "
    return character.translate(_PLAIN_LETTERS) if category[0] in "LMN" else " "


def _completions(start: str) -> set[str]:
    """Returns the letters that would complete `start` with an ending that the stemmer removes."""
    return {
        ending[typed:]
        for ending in _ENDINGS.split()
        for typed in range(len(ending))
        if start.endswith(ending[:typed])
    }
