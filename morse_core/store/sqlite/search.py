"""The full-text index. What is typed is words, never FTS5's query syntax."""

import re

from morse_core.store.transaction import Transaction

# Scripts written without spaces. Each character is indexed as a word and sought as a phrase.
_UNSPACED = "([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])"


def add(tx: Transaction, message_id: int, room_id: int, subject: str | None, body: str) -> None:
    tx.execute(
        "INSERT INTO search (rowid, room, words) VALUES (:message, :room, :words)",
        message=message_id,
        room=room_id,
        words=_words(subject, body),
    )


def remove(tx: Transaction, message_id: int, room_id: int, subject: str | None, body: str) -> None:
    """The index keeps no copy of the text, so a delete must supply the words to remove."""
    tx.execute(
        """INSERT INTO search (search, rowid, room, words)
           VALUES ('delete', :message, :room, :words)""",
        message=message_id,
        room=room_id,
        words=_words(subject, body),
    )


def expression(room_id: int, query: str) -> str:
    """Matches the room's messages that hold every word of `query`."""
    words = [word for word in query.replace("\0", " ").split() if any(map(str.isalnum, word))]
    phrases = " ".join('"' + _words(None, word).replace('"', '""') + '"' for word in words)
    return f'room: "{room_id}" AND words: ({phrases or chr(34) * 2})'


def _words(subject: str | None, body: str) -> str:
    text = f"{subject}\n{body}" if subject else body
    return text if text.isascii() else re.sub(_UNSPACED, r" \1 ", text)
