"""Implements `SearchIndex` with a GIN index.

`terms` finds the messages that hold every word. `stems`, the whole text in order, then settles
phrases, since a `tsvector` keeps positions only for the first 16,383 words.
"""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile

from morse_core.store.transaction import Scan, Transaction

_TERM_CHARACTERS = 24
_TERMS_BYTES = 1_000_000
"""A `tsvector` holds 1 MiB of different words."""
_local = threading.local()


def add(tx: Transaction, message_id: int, room_id: int, text: str) -> None:
    ((terms, stems),) = entries([(room_id, text)])
    sql = "INSERT INTO search VALUES (:message, CAST(:terms AS TSVECTOR), :stems)"
    tx.execute(sql, message=message_id, terms=terms, stems=stems)


def remove(tx: Transaction, message_id: int, room_id: int, text: str) -> None:
    tx.execute("DELETE FROM search WHERE message_id = :message", message=message_id)


def scan(
    tx: Transaction, room_id: int, phrases: list[str], completions: list[str] | None
) -> tuple[Scan, dict[str, object]]:
    # The best plan depends on how common the words are.
    tx.execute("SET LOCAL plan_cache_mode = force_custom_plan")
    tx.execute("SET LOCAL enable_bitmapscan = on")
    *earlier, last = _stemmed(phrases)
    wholes = [last] if completions is None else _stemmed(completions)
    endings = [(_all_of(whole), f"% {' '.join(whole)} %") for whole in wholes]
    if completions is not None:
        endings.append((f"{_all_of(last)}:*", f"% {' '.join(last)}%"))
    any_ending = " | ".join(query for query, _ in endings)
    values: dict[str, object] = {
        "query": " & ".join([f"'#{room_id}'", *map(_all_of, earlier), f"({any_ending})"]),
        "phrases": [f"% {' '.join(phrase)} %" for phrase in earlier],
        "endings": [pattern for _, pattern in endings],
    }
    condition = """m.id = s.message_id AND s.terms @@ CAST(:query AS TSQUERY)
                   AND s.stems LIKE ALL (:phrases) AND s.stems LIKE ANY (:endings)"""
    return ("search s CROSS JOIN messages m", "s.message_id", condition), values


def entries(texts: Sequence[tuple[int, str]]) -> list[tuple[str, str]]:
    """Returns the `terms` and `stems` columns for each pair of a room's id and a text."""
    return [
        (f"'#{room_id}' {_terms(stems)}", f" {' '.join(stems)} ")
        for (room_id, _), stems in zip(texts, _stemmed([text for _, text in texts]), strict=True)
    ]


def _terms(stems: Iterable[str]) -> str:
    terms = list(dict.fromkeys(map(_quoted, stems)))
    sizes = accumulate(len(term.encode()) for term in terms)
    return " ".join(terms[: len(list(takewhile(lambda size: size < _TERMS_BYTES, sizes)))])


def _all_of(stems: list[str]) -> str:
    return " & ".join(map(_quoted, stems))


def _quoted(stem: str) -> str:
    """Quotes a stem as a term. Its only ASCII is letters and digits, which need no escaping."""
    return f"'{stem[:_TERM_CHARACTERS]}'"


def _stemmed(texts: Sequence[str]) -> list[list[str]]:
    """Returns each text's stems, from SQLite's stemmer run in memory.

    PostgreSQL's own stemmer differs, and would make a search find other messages.
    """
    if not hasattr(_local, "stemmer"):
        _local.stemmer = sqlite3.connect(":memory:")
        _local.stemmer.text_factory = lambda data: data.decode(errors="replace")
        _local.stemmer.executescript(
            """CREATE VIRTUAL TABLE texts USING fts5 (
                   text, content = '', columnsize = 0, tokenize = 'porter ascii');
               CREATE VIRTUAL TABLE stems USING fts5vocab (texts, instance)"""
        )
    found: list[list[str]] = [[] for _ in texts]
    try:
        _local.stemmer.executemany(
            "INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts)
        )
        for number, stem in _local.stemmer.execute("SELECT doc, term FROM stems ORDER BY offset"):
            found[number].append(stem)
    finally:
        _local.stemmer.rollback()
    return found
