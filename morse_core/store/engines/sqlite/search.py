"""Implements `SearchIndex` with FTS5."""

from morse_core.store.transaction import Scan, Transaction


def add(tx: Transaction, message_id: int, room_id: int, text: str) -> None:
    sql = "INSERT INTO search (rowid, room, words) VALUES (:message, :room, :words)"
    tx.execute(sql, message=message_id, room=room_id, words=text)


def remove(tx: Transaction, message_id: int, room_id: int, text: str) -> None:
    """Removes a message from the index, which keeps no text and so must be given the words."""
    sql = """INSERT INTO search (search, rowid, room, words)
             VALUES ('delete', :message, :room, :words)"""
    tx.execute(sql, message=message_id, room=room_id, words=text)


def scan(
    tx: Transaction, room_id: int, phrases: list[str], completions: list[str] | None
) -> tuple[Scan, dict[str, object]]:
    terms = [f'"{phrase}"' for phrase in phrases]
    if completions is not None:
        choices = [f"{terms[-1]} *", *(f'"{whole}"' for whole in completions)]
        terms[-1] = f"({' OR '.join(choices)})"
    source, condition = (
        "search CROSS JOIN messages m",
        "search MATCH :query AND m.id = search.rowid",
    )
    query = f'room: "{room_id}" AND words: ({" AND ".join(terms)})'
    return (source, "search.rowid", condition), {"query": query}
