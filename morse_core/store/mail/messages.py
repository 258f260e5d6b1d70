"""Adds rows to the messages table, and turns its rows into `Message` values."""

from collections.abc import Iterable

from morse_core import names
from morse_core.errors import NotFoundError
from morse_core.store.mail import words
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import Kind, Message

HEADER = """m.id, m.thread, m.kind, m.at, m.reply_to, m.length, m.recipients, m.subject,
            m.person, (SELECT name FROM agents WHERE id = m.sender_id) AS sender"""
_WHOLE = f"SELECT {HEADER}, m.body FROM messages m WHERE m.id = :message"
_THREAD = "SELECT 1 FROM messages WHERE id = :thread AND room_id = :room AND parent IS NULL"


def insert(
    tx: Transaction,
    sender: Row,
    kind: Kind,
    body: str,
    *,
    recipients: tuple[str, ...] = (),
    subject: str | None = None,
    parent: int | None = None,
    reply_to: int | None = None,
    person: bool = False,
) -> int:
    message_id: int = tx.value(
        """INSERT INTO messages (room_id, parent, sender_id, kind, at, reply_to, length, recipients,
                                 subject, body, person)
           VALUES (:room, :parent, :sender, :kind, :now, :reply_to, :length, :recipients,
                   :subject, :body, :person) RETURNING id""",
        room=sender["room_id"],
        parent=parent,
        sender=sender["id"],
        kind=kind,
        now=tx.now.wall,
        reply_to=reply_to,
        length=len(body),
        recipients=",".join(recipients),
        subject=subject,
        body=body,
        person=person,
    )
    if kind != "system":
        tx.filed, tx.needs_sync = tx.filed + len(body), True
    tx.search.add(tx, message_id, sender["room_id"], words.words(subject, body))
    return message_id


def prefetch(tx: Transaction, message_id: int) -> None:
    tx.prefetch(_WHOLE, message=message_id)


def load(tx: Transaction, message_id: int) -> Message:
    row = tx.rows(_WHOLE, message=message_id)[0]
    return from_row(row, row["body"])


def from_row(row: Row, body: str) -> Message:
    return Message(
        id=row["id"],
        thread_id=names.thread_id(row["thread"]),
        sender=names.SYSTEM if row["kind"] == "system" else row["sender"],
        kind=row["kind"],
        body=body,
        to=tuple(row["recipients"].split(",")) if row["recipients"] else (),
        subject=row["subject"],
        at=row["at"],
        reply_to=row["reply_to"],
        cut=row["length"] - len(body),
        person=bool(row["person"]),
    )


def crossed(delivery: Row) -> tuple[int, ...]:
    """Returns the ids of the reader's messages that a delivery's sender had not yet seen."""
    return tuple(map(int, delivery["crossed"].split(","))) if delivery["crossed"] else ()


def of_room(tx: Transaction, room_id: int, ids: Iterable[int]) -> list[int]:
    """Returns the ids, among these, of the messages that are in the room."""
    return tx.column(
        f"""SELECT id FROM messages
           WHERE id {tx.among(":ids")} AND +room_id = :room""",
        ids=tx.array(ids),
        room=room_id,
    )


def prefetch_thread(tx: Transaction, room_id: int, thread: int) -> None:
    tx.prefetch(_THREAD, thread=thread, room=room_id)


def check_thread(tx: Transaction, room_id: int, thread: int) -> None:
    if not tx.row(_THREAD, thread=thread, room=room_id):
        raise names.unknown_thread(names.thread_id(thread))


def thread_of(tx: Transaction, room_id: int, message_id: int) -> int:
    thread: int | None = tx.value(
        "SELECT thread FROM messages WHERE id = :message AND room_id = :room",
        message=message_id,
        room=room_id,
    )
    if thread is None:
        raise NotFoundError(
            f"There is no message {message_id} in this room. The history lists their ids."
        )
    return thread
