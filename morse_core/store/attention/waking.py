"""Wakes an idle harness, and hands its mail over with the wake where the harness can show it.

That mail is read provisionally, under an id that no session has. The agent's next hook shows that
the wake started a turn, and makes the read final. Anything else gives the mail back.
"""

import math

from morse_core.rules import attention
from morse_core.rules.notices import Notice, WakeReason, as_safe_string, quote_line
from morse_core.store.attention import decisions, notices, parks
from morse_core.store.mail import handovers, log
from morse_core.store.members import agents, roster, steering, turns
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import HandoverKey, Message
from morse_core.types.sessions import NotYet

_WEIGHED = 200


def wake(tx: Transaction, agent: Row, waker: HandoverKey, *, quote: bool) -> Notice | NotYet | None:
    """Checks once whether to wake an idle harness. `None` means a newer waker has taken over."""
    own_park, other_parks = parks.own_and_others(tx, agent, waker)
    if own_park is None:
        parks.abandon(tx, agent, "waker")
        parks.begin(tx, agent, parks.Park(waker))
    elif own_park["abandoned"]:
        return None
    if other_parks or agent["stop"] or roster.presence(tx, agent) != "parked":
        return NotYet()
    retry_in = (
        agent["retry_at"] - tx.now.wall if agent["retry_at"] and agent["problem"] else math.inf
    )
    reason: WakeReason | None = (
        "retry" if retry_in <= 0 else "start" if agent["owes_turn"] else None
    )
    reader, mail = decisions.reader(tx, agent), decisions.unannounced(tx, agent["id"])
    decision = attention.at_idle(mail, reader)
    if reason and not decision.tell:
        decision = attention.at_seam(mail, reader, reminding=True)
    notice = notices.give(tx, agent, decision, quote=False)
    if notice is None:
        return NotYet(min(decision.look_again_in, retry_in if retry_in > 0 else math.inf))
    if reason:
        notice = notice._replace(reason=reason, tasks=notices.tasks_in_hand(tx, agent, quote=quote))
    if quote:
        notice = _with_mail(tx, agent, notice)
    steering.clear_problem(tx, agent)
    agents.update(
        tx,
        agent,
        retry_at=None,
        retries=agent["retries"] + (reason == "retry"),
        woken_at=tx.now.wall,
    )
    steering.set_marker(tx, agent)  # so that the turn's first tool call confirms the wake
    turns.begin(tx, agent, by_person=notice.has_person)
    return notice


def _with_mail(tx: Transaction, agent: Row, notice: Notice) -> Notice:
    """Adds as much unseen mail as fits whole to the notice, and marks it as provisionally read."""
    rows = tx.rows(
        f"""SELECT * FROM deliveries {tx.using("deliveries_unread")}
            WHERE agent_id = :agent AND read_at IS NULL AND NOT inlined AND NOT muted
            ORDER BY message_id LIMIT {_WEIGHED}""",
        agent=agent["id"],
    )
    quoted, ids = _fitting(tx, rows)
    if not ids:
        return notice
    handovers.hold(tx, agent["id"], ids, handovers.of_wake(agent["id"]))
    tx.needs_sync = True  # after a power cut, only this shows that the mail was seen
    left = len({*notice.announced, *(row["message_id"] for row in rows)} - set(ids))
    return notice._replace(quoted=quoted, left_unread=left)


def _fitting(tx: Transaction, rows: list[Row]) -> tuple[list[Message], list[int]]:
    """Returns the messages that fit in a wake, and their ids with those of their duplicates.

    Conversation has the first claim on the space. Once a message does not fit, the rest of its
    sender's mail stays behind too, since that may correct it or depend on it.
    """
    duplicates: dict[int, list[Row]] = {}
    for row in sorted(rows, key=lambda row: not row["conversation"]):
        duplicates.setdefault(row["copy_of"] or row["message_id"], []).append(row)
    space = attention.WAKE_BYTES
    quoted, ids, left_behind = list[Message](), list[int](), set[int]()
    for copies in duplicates.values():
        if copies[0]["sender_id"] in left_behind:
            continue
        (message,) = log.load(tx, [copies[0]["message_id"]], body_bytes=attention.WAKE_BYTES)
        message = handovers.with_delivery_marks(message, copies)
        # The first message's attribution is free, so that its words may take all of the space.
        line = quote_line(message) if quoted else as_safe_string(Notice.words(message))[1:-1]
        cost = len(line.encode())
        if message.cut or cost > space:
            left_behind.add(copies[0]["sender_id"])
        else:
            space -= cost
            quoted.append(message)
            ids += [row["message_id"] for row in copies]
    return sorted(quoted, key=lambda message: message.id), ids
