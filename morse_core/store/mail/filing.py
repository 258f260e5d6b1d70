"""Files a message: one row for the message, and a delivery with a verdict for each recipient."""

from morse_core import names
from morse_core.errors import InputError
from morse_core.rules import attention
from morse_core.store import rooms
from morse_core.store.attention import counters, mutes
from morse_core.store.mail import addressing, handovers, loops, messages, threads
from morse_core.store.mail.recipients import Recipient, describe, is_recent, open_asks
from morse_core.store.members import roster, steering
from morse_core.store.transaction import Row, Transaction
from morse_core.text import some_of
from morse_core.types.mail import Draft, Kind, Sent, Verdict

_CROSSED_SHOWN = 3


def file(tx: Transaction, sender: Row, draft: Draft, *, operator: str) -> Sent:
    parent = _parent(tx, sender, draft)
    if draft.to is None:
        recipients = addressing.for_reply(tx, sender, parent or 0)
    else:
        recipients = addressing.resolve(
            tx, sender, draft.to, operator=operator, ask=draft.ask, queue=draft.queue
        )
    return file_to(tx, sender, recipients, draft._replace(thread=parent))


def file_to(tx: Transaction, sender: Row, recipients: list[Row], draft: Draft) -> Sent:
    parent = draft.thread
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
        person=draft.person,
    )
    answered = {a["id"] for a in recipients if parent and _mark_replied(tx, sender, a, parent)}
    described = describe(tx, sender, recipients, message_id)
    crossed: list[int] = []
    for recipient in described:
        is_answered = recipient.agent["id"] in answered
        crossed += _deliver(tx, sender, recipient, draft, message_id, first_answer=is_answered)
    _note_latest_and_ring(tx, message_id)
    if parent:
        threads.note_reply(tx, parent, message_id, sender, recipients)
    counters.beat(tx, sender["room_id"], mail=len(recipients))
    thread_id = names.thread_id(parent or message_id)
    offline = [recipient.agent["name"] for recipient in described if not recipient.is_online]
    warning = _warning(tx, sender, recipients, offline)
    latest = tuple(sorted(crossed)[-_CROSSED_SHOWN:])
    return Sent(id=message_id, thread_id=thread_id, to=to, warning=warning, crossed=latest)


def deliver_tasks(tx: Transaction, author: Row, recipient: Row, task_ids: list[int]) -> None:
    """Delivers each task's first message, which was filed when the task was added."""
    muted, online = mutes.active(tx, recipient["id"]), roster.presence(tx, recipient) != "offline"
    by_verdict: dict[Verdict, list[int]] = {}
    for task_id in task_ids:
        verdict = attention.at_filing(
            stopped=bool(recipient["stop"]),
            pressing=False,
            duplicate=False,
            muted=attention.mute_left(muted, author["id"], task_id) > 0,
            online=online,
        )
        by_verdict.setdefault(verdict, []).append(task_id)
    for verdict, ids in by_verdict.items():
        tx.execute(
            f"""INSERT INTO deliveries (message_id, agent_id, room_id, sender_id, thread, steady,
                                        verdict, muted, is_ask, conversation)
                SELECT id, :recipient, room_id, author_id, id, :steady, :verdict, :muted, FALSE,
                       FALSE FROM tasks WHERE id {tx.among(":ids")}""",
            recipient=recipient["id"],
            steady=tx.now.steady,
            verdict=verdict,
            muted=verdict == "muted",
            ids=tx.array(ids),
        )
    handovers.ring(tx, recipient["id"])
    counters.beat(tx, author["room_id"], mail=len(task_ids))


def _parent(tx: Transaction, sender: Row, draft: Draft) -> int | None:
    """Returns the thread that a draft continues, if any, and checks that it exists."""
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
    facts: Recipient,
    draft: Draft,
    message_id: int,
    *,
    first_answer: bool,
) -> list[int]:
    """Delivers the message to one recipient.

    Returns the ids of the recipient's messages that it crosses: those that the sender has not seen.
    """
    recipient, thread = facts.agent, draft.thread or message_id
    asked_lately = draft.ask and facts.was_asked_lately
    conversation = attention.is_conversation(
        typed=draft.conversation or recipient["name"] in draft.wakes,
        first_answer=first_answer,
        ask=draft.ask,
        asked_lately=asked_lately,
        asked_back=asked_lately and _is_asking(tx, recipient, sender),
    )
    original = None if draft.ask else facts.duplicate_of
    its_mutes = mutes.active(tx, recipient["id"]) if facts.has_mutes else []
    verdict = attention.at_filing(
        stopped=bool(recipient["stop"]),
        pressing=conversation or draft.urgent,
        duplicate=original is not None,
        muted=attention.mute_left(its_mutes, sender["id"], thread) > 0,
        online=facts.is_online,
    )
    crossed = _unseen(tx, sender, recipient) if facts.has_written_unseen else []
    _insert(
        tx,
        sender,
        recipient,
        message_id,
        thread,
        verdict,
        is_ask=draft.ask,
        conversation=conversation,
        copy_of=original if verdict == "duplicate" else None,
        urgent=draft.urgent,
        crossed=",".join(map(str, crossed)) or None,
    )
    if draft.ask:
        loops.count_ask(tx, sender, recipient)
    if draft.urgent:
        steering.set_marker(tx, recipient)
    return crossed


def _insert(
    tx: Transaction,
    sender: Row,
    recipient: Row,
    message_id: int,
    thread: int,
    verdict: Verdict,
    **marks: object,
) -> None:
    tx.execute(
        """INSERT INTO deliveries (message_id, agent_id, room_id, sender_id, thread, steady,
                                   verdict, muted, is_ask, conversation, copy_of, urgent, crossed)
           VALUES (:message, :recipient, :room, :sender, :thread, :steady, :verdict,
                   :muted, :is_ask, :conversation, :copy_of, :urgent, :crossed)""",
        message=message_id,
        recipient=recipient["id"],
        room=sender["room_id"],
        sender=sender["id"],
        thread=thread,
        steady=tx.now.steady,
        verdict=verdict,
        muted=verdict == "muted",
        **marks,
    )


def _note_latest_and_ring(tx: Transaction, message_id: int) -> None:
    """Records the message as its sender's latest to each recipient, and wakes their parks."""
    tx.execute(
        """INSERT INTO last_words (sender_id, agent_id, message_id)
           SELECT sender_id, agent_id, message_id FROM deliveries WHERE message_id = :message
           ON CONFLICT (sender_id, agent_id) DO UPDATE SET message_id = :message""",
        message=message_id,
    )
    tx.ring_selected(
        """SELECT p.session_id FROM deliveries d CROSS JOIN parks p
           WHERE d.message_id = :message AND p.agent_id = d.agent_id""",
        message=message_id,
    )


def _unseen(tx: Transaction, writer: Row, recipient: Row) -> list[int]:
    """Returns the recipient's latest messages that the writer has neither read nor had quoted."""
    found = tx.column(
        f"""SELECT message_id FROM deliveries {tx.using("deliveries_unseen")}
            WHERE agent_id = :writer AND sender_id = :recipient AND :writer != :recipient
              AND read_at IS NULL AND NOT inlined
            ORDER BY message_id DESC LIMIT {_CROSSED_SHOWN}""",
        writer=writer["id"],
        recipient=recipient["id"],
    )
    return found[::-1]


def _mark_replied(tx: Transaction, writer: Row, recipient: Row, thread: int) -> bool:
    """Marks as replied the recipient's mail on this thread that the writer has seen.

    Returns whether any of it was an open ask.

    A provisional read stays provisional: if the mail never arrived, both marks are undone.
    """
    values = {"thread": thread, "writer": writer["id"], "recipient": recipient["id"]}
    marked: list[int] = []
    for index, which, is_final in (
        ("", "message_id = :thread", "TRUE"),
        (
            tx.using("deliveries_seen_replies"),
            "thread != message_id AND thread = :thread AND (read_at IS NOT NULL OR inlined)",
            "inlined",
        ),
    ):
        marked += tx.column(
            f"""UPDATE deliveries {index} SET {handovers.MARK_READ}, replied_at = :now,
                    session_id = CASE WHEN NOT {is_final} THEN session_id END,
                    handover = CASE WHEN NOT {is_final} THEN handover END
                WHERE {which} AND agent_id = :writer AND sender_id = :recipient
                  AND replied_at IS NULL RETURNING is_ask""",
            now=tx.now.wall,
            **values,
        )
    if writer["is_operator"]:  # any person may answer a question that was put to another
        marked += tx.column(
            f"""UPDATE deliveries SET {handovers.MARK_READ}, replied_at = :now
                WHERE message_id = :thread AND +sender_id = :recipient
                  AND is_ask AND replied_at IS NULL
                  AND (SELECT is_operator FROM agents WHERE id = agent_id) RETURNING is_ask""",
            now=tx.now.wall,
            thread=thread,
            recipient=recipient["id"],
        )
    if any(marked):
        sql = """UPDATE deliveries SET answered = TRUE
                 WHERE message_id = :thread AND is_ask AND replied_at IS NULL AND NOT answered"""
        tx.execute(sql, thread=thread)
    return any(marked)


def _is_asking(tx: Transaction, asker: Row, asked: Row) -> bool:
    """Returns whether the asker has an open ask that is recent, or that it is still parked on.

    An older ask does not count, or one forgotten ask would lift the notice ceiling for ever.
    """
    asks = open_asks(tx, ":asker", ":asked")
    latest, is_parked_on = tx.rows(
        f"""SELECT (SELECT steady {asks} ORDER BY message_id DESC LIMIT 1),
                   EXISTS (SELECT 1 {asks}
                       AND message_id IN (SELECT thread FROM parks WHERE agent_id = :asker))""",
        room=asker["room_id"],
        asked=asked["id"],
        asker=asker["id"],
    )[0]
    return is_recent(tx, latest) or bool(is_parked_on)


def _warning(tx: Transaction, sender: Row, recipients: list[Row], offline: list[str]) -> str | None:
    """Returns a sentence for the sender if the mail will not reach everyone now."""
    if not recipients:
        return f"Nobody else has joined {rooms.name(tx, sender['room_id'])}: it is only logged."
    if offline:
        return _kept_for(offline, "offline", "their return")
    stopped = [agent["name"] for agent in recipients if agent["stop"]]
    return _kept_for(stopped, "stopped", "when they are resumed") if stopped else None


def _kept_for(away: list[str], why: str, until: str) -> str:
    verb = "is" if len(away) == 1 else "are"
    return f"{some_of(away)} {verb} {why}; the mail is kept for {until}."
