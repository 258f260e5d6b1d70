"""Filing a message: one row for it, and one delivery with a verdict for each recipient."""

from morse_core import names
from morse_core.errors import InputError
from morse_core.model import Kind, Sent
from morse_core.rules import attention
from morse_core.store import addressing, counters, handovers, messages, mutes, rooms, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.values import Draft


def file(tx: Transaction, sender: Row, draft: Draft, *, operator: str, typed: bool) -> Sent:
    parent = _parent(tx, sender, draft)
    if draft.to is None:
        recipients = addressing.for_reply(tx, sender, parent or 0)
    else:
        recipients = addressing.resolve(
            tx, sender, draft.to, operator=operator, ask=draft.ask, queue=draft.queue
        )
    everyone = bool(draft.to and draft.to.everyone)
    to = tuple(agent["name"] for agent in recipients)
    kind: Kind = (
        "ask" if draft.ask else "broadcast" if everyone else "reply" if parent else "message"
    )
    message_id = messages.insert(
        tx,
        sender,
        kind,
        draft.body,
        recipients=(names.EVERYONE,) if everyone else to,
        subject=draft.subject,
        parent=parent,
        reply_to=draft.reply_to,
    )
    draft, offline = draft._replace(thread=parent), []
    for recipient in recipients:
        online = roster.presence(tx, recipient) != "offline"
        _deliver(tx, sender, recipient, draft, message_id, typed=typed, online=online)
        offline += [] if online else [recipient["name"]]
    counters.beat(tx, sender["room_id"], mail=len(recipients))
    thread_id = names.thread_id(parent or message_id)
    warning = _warning(offline)
    if not to:
        warning = f"Nobody else has joined {rooms.name(tx, sender['room_id'])}: it is only logged."
    return Sent(id=message_id, thread_id=thread_id, to=to, warning=warning)


def _parent(tx: Transaction, sender: Row, draft: Draft) -> int | None:
    if draft.reply_to is not None:
        thread = messages.thread_of(tx, sender["room_id"], draft.reply_to)
        if draft.thread not in (None, thread):
            raise InputError(
                f"Message {draft.reply_to} is on thread {names.thread_id(thread)}. "
                "Give that thread_id, or none."
            )
        return thread
    if draft.thread is not None:
        messages.check_thread(tx, sender["room_id"], draft.thread)
    return draft.thread


def _deliver(
    tx: Transaction,
    sender: Row,
    recipient: Row,
    draft: Draft,
    message_id: int,
    *,
    typed: bool,
    online: bool,
) -> None:
    thread = draft.thread or message_id
    asked_lately = draft.ask and _asked_lately(tx, sender, recipient)
    conversation = attention.is_conversation(
        typed=typed,
        first_answer=bool(draft.thread) and _mark_replied(tx, sender, recipient, thread),
        ask=draft.ask,
        asked_lately=asked_lately,
        asked_back=asked_lately and _is_asking(tx, recipient, sender),
    )
    original = None if draft.ask else _duplicate_of(tx, sender, recipient, draft)
    verdict = attention.at_filing(
        conversation=conversation,
        duplicate=original is not None,
        muted=attention.mute_left(mutes.active(tx, recipient["id"]), sender["id"], thread) > 0,
        online=online,
    )
    tx.execute(
        """INSERT INTO deliveries (message_id, agent_id, room_id, sender_id, thread, steady, is_ask,
                                   conversation, copy_of, verdict)
           VALUES (:message, :recipient, :room, :sender, :thread, :steady, :ask,
                   :conversation, :copy_of, :verdict)""",
        message=message_id,
        recipient=recipient["id"],
        room=sender["room_id"],
        sender=sender["id"],
        thread=thread,
        steady=tx.now.steady,
        ask=draft.ask,
        conversation=conversation,
        copy_of=original if verdict == "duplicate" else None,
        verdict=verdict,
    )
    tx.execute(
        """INSERT INTO last_words (sender_id, agent_id, message_id)
           VALUES (:sender, :recipient, :message)
           ON CONFLICT DO UPDATE SET message_id = :message""",
        sender=sender["id"],
        recipient=recipient["id"],
        message=message_id,
    )
    handovers.ring(tx, recipient["id"])


def _mark_replied(tx: Transaction, writer: Row, recipient: Row, thread: int) -> bool:
    """Marks as replied the recipient's mail on this thread that the writer has seen.

    Returns whether any of it was an open ask.

    A provisional read stays provisional: if the mail never arrived, both marks are undone.
    """
    seen_anyway = "(message_id = thread OR inlined)"
    marked = tx.column(
        f"""UPDATE deliveries SET {handovers.MARK_READ}, replied_at = :now,
                token = iif({seen_anyway}, NULL, token),
                handover = iif({seen_anyway}, NULL, handover)
            WHERE message_id IN ({messages.in_thread(":thread")})
              AND +agent_id = :writer AND +sender_id = :recipient
              AND replied_at IS NULL AND ({seen_anyway} OR read_at IS NOT NULL)
            RETURNING is_ask""",
        now=tx.now.wall,
        thread=thread,
        writer=writer["id"],
        recipient=recipient["id"],
    )
    return any(marked)


_OPEN_ASKS = """FROM deliveries INDEXED BY deliveries_open_asks
                WHERE room_id = :room AND agent_id = :asked AND sender_id = :asker
                  AND is_ask AND replied_at IS NULL"""


def _asked_lately(tx: Transaction, asker: Row, asked: Row) -> bool:
    latest = tx.value(
        f"SELECT steady {_OPEN_ASKS} ORDER BY message_id DESC LIMIT 1",
        room=asker["room_id"],
        asked=asked["id"],
        asker=asker["id"],
    )
    return latest is not None and tx.now.since(latest) < attention.WINDOW


def _is_asking(tx: Transaction, asker: Row, asked: Row) -> bool:
    """Whether an open ask is recent, or its asker is still parked on it.

    Any other does not count, or one forgotten ask would lift the notice ceiling for ever.
    """
    return _asked_lately(tx, asker, asked) or bool(
        tx.row(
            f"""SELECT 1 {_OPEN_ASKS}
                AND message_id IN (SELECT thread FROM parks WHERE agent_id = :asker)""",
            room=asker["room_id"],
            asked=asked["id"],
            asker=asker["id"],
        )
    )


def _duplicate_of(tx: Transaction, sender: Row, recipient: Row, draft: Draft) -> int | None:
    """If the draft is a duplicate, the id of the first message in that series of copies."""
    previous = tx.row(
        """SELECT coalesce(d.copy_of, m.id) AS original, d.steady,
                  d.read_at IS NULL AND NOT d.announced AS waiting,
                  NOT d.is_ask AND (m.parent IS :thread OR m.id IS :thread)
                      AND m.subject IS :subject
                      AND m.length = :length AND m.body = :body AS same_words
           FROM last_words w JOIN messages m ON m.id = w.message_id
           JOIN deliveries d ON d.message_id = w.message_id AND d.agent_id = w.agent_id
           WHERE w.sender_id = :sender AND w.agent_id = :recipient""",
        sender=sender["id"],
        recipient=recipient["id"],
        thread=draft.thread,
        subject=draft.subject,
        length=len(draft.body),
        body=draft.body,
    )
    if previous and attention.is_duplicate(
        same_words=previous["same_words"],
        previous_age=tx.now.since(previous["steady"]),
        previous_waiting=previous["waiting"],
    ):
        return int(previous["original"])
    return None


def _warning(offline: list[str]) -> str | None:
    if not offline:
        return None
    who = ", ".join(offline[:5]) + (f" and {len(offline) - 5} more" if len(offline) > 5 else "")
    return (
        f"{who} {'is' if len(offline) == 1 else 'are'} offline; the mail is kept for their return."
    )
