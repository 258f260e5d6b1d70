"""Announces mail at a turn's start or end, or to an idle harness. The mail stays unread."""

import dataclasses
from collections.abc import Sequence

from morse_core.rules import attention
from morse_core.rules.notices import Notice
from morse_core.store.attention import decisions, parks
from morse_core.store.mail import handovers, log, messages
from morse_core.store.members import roster, steering
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import HandoverKey, Message
from morse_core.types.sessions import NotYet

_CLOCK_SLACK_SECONDS = 0.1


def notice(tx: Transaction, agent: Row, *, turn_ends: bool, quote: bool) -> Notice | None:
    """Returns the notice that is due at a turn's start or end, if any, and records it as given."""
    if agent["stop"]:
        return None
    unanswered = _unanswered(tx, agent) if turn_ends else []
    reader = decisions.reader(tx, agent)
    mail = decisions.unannounced(tx, agent["id"])
    decision = attention.at_seam(mail, reader, reminding=bool(unanswered))
    return _build_notice(tx, agent, decision, unanswered, quote=quote)


def cut_in(tx: Transaction, agent: Row) -> Notice | None:
    """Returns a notice of urgent mail, to give between two tool calls. Other mail waits."""
    mail = [] if agent["stop"] else decisions.urgent(tx, agent["id"])
    decision = attention.at_seam(mail, decisions.reader(tx, agent))
    told = _build_notice(tx, agent, decision, [], quote=True)
    return told and told._replace(is_urgent=True)


def wake(
    tx: Transaction, agent: Row, handover: HandoverKey, *, quote: bool
) -> Notice | NotYet | None:
    """Checks once whether to wake an idle harness. `None` means a newer waker has taken over."""
    own_park, other_parks = parks.own_and_others(tx, agent, handover)
    if own_park is None:
        parks.abandon(tx, agent, "waker")
        parks.begin(tx, agent, parks.Park(handover))
    elif own_park["abandoned"]:
        return None
    if other_parks or agent["stop"] or roster.presence(tx, agent) != "parked":
        return NotYet()
    reader = decisions.reader(tx, agent)
    decision = attention.at_idle(decisions.unannounced(tx, agent["id"]), reader)
    told = _build_notice(tx, agent, decision, [], quote=quote)
    if told is None:
        return NotYet(decision.look_again_in)
    set_idle(tx, agent, idle=False)
    return told


def set_idle(tx: Transaction, agent: Row, *, idle: bool) -> None:
    if agent["idle"] != idle:
        tx.execute(
            "UPDATE agents SET idle = :idle, seen_at = :now WHERE id = :agent",
            idle=idle,
            now=tx.now.wall,
            agent=agent["id"],
        )
        handovers.ring(tx, agent["id"])


def retract(tx: Transaction, agent: Row, told: Notice) -> None:
    """Makes the mail of a notice that never arrived due again. The notice stays spent."""
    _update_deliveries(tx, agent, "announced = FALSE, inlined = FALSE", told.announced)
    _update_deliveries(tx, agent, "reminded = FALSE", [ask.id for ask in told.unanswered])
    if told.is_urgent:
        steering.set_marker(tx, agent)


def offer_again(tx: Transaction, agent: Row, since: float) -> None:
    """Redelivers the mail read from `since` on, which went to a call that the harness dropped.

    `since` comes from another clock, and may be a moment late. So if nothing was read after it,
    the last handover just before it is taken for that call's.
    """
    latest = tx.value(
        "SELECT max(read_at) FROM deliveries WHERE agent_id = :agent", agent=agent["id"]
    )
    if latest is None or latest < since - _CLOCK_SLACK_SECONDS:
        return
    sql = """UPDATE deliveries SET session_id = 'dropped', handover = 0
             WHERE agent_id = :agent AND read_at >= :since AND replied_at IS NULL"""
    tx.execute(sql, agent=agent["id"], since=min(since, latest))
    handovers.give_back(tx, agent["id"], "dropped")


def spend_notice(tx: Transaction, agent: Row) -> bool:
    """Spends a notice on something other than mail. Returns whether the ceiling allowed it."""
    decision = attention.at_seam([], decisions.reader(tx, agent), reminding=True)
    decisions.record(tx, agent, decision)
    return decision.tell


def _build_notice(
    tx: Transaction, agent: Row, decision: attention.Decision, unanswered: list[int], *, quote: bool
) -> Notice | None:
    """Records the decision, and returns the notice that it calls for, if any."""
    decisions.record(tx, agent, decision)
    if not decision.tell:
        return None
    announced = [item.id for item in decision.announce]
    quoted = _quotable(tx, agent, decision.announce) if quote else []
    _update_deliveries(tx, agent, "inlined = TRUE", announced if quoted else [])
    tx.needs_sync |= bool(quoted)  # after a power cut, only this shows that the mail was seen
    _update_deliveries(tx, agent, "reminded = TRUE", unanswered)
    senders = [
        tx.value("SELECT name FROM agents WHERE id = :sender", sender=sender)
        for sender in dict.fromkeys(item.sender for item in decision.announce)
    ]
    has_person = tx.row(
        f"SELECT 1 FROM messages WHERE id {tx.among(':ids')} AND person LIMIT 1",
        ids=tx.array(announced),
    )
    reminders = log.load(tx, unanswered, body_bytes=1)
    return Notice(announced, senders, quoted, reminders, has_person=bool(has_person))


def _quotable(tx: Transaction, agent: Row, mail: Sequence[attention.Mail]) -> list[Message]:
    """Returns the mail to quote in a notice: all of it, with duplicates shown once, or none."""
    sql = "SELECT * FROM deliveries WHERE message_id = :message AND agent_id = :agent"
    distinct: dict[int, Row] = {}
    urgent = all(item.urgent for item in mail)
    for item in mail:
        row = tx.rows(sql, message=item.id, agent=agent["id"])[0]
        distinct.setdefault(row["copy_of"] or item.id, row)
        if len(distinct) > (attention.URGENT_MESSAGES if urgent else attention.INLINE_MESSAGES):
            return []
    crossed = {row["message_id"]: messages.crossed(row) for row in distinct.values()}
    found = log.load(tx, crossed, body_bytes=attention.URGENT_BYTES)
    texts = [Notice.words(message) for message in found]
    fits = attention.may_inline(texts, urgent=urgent)
    if not fits or any(message.cut for message in found):
        return []
    return [dataclasses.replace(message, crossed=crossed[message.id]) for message in found]


def _unanswered(tx: Transaction, agent: Row) -> list[int]:
    """Returns the ids of the open asks that the agent knows of and has not been reminded of."""
    return tx.column(
        f"""SELECT message_id FROM deliveries {tx.using("deliveries_open_asks")}
           WHERE room_id = :room AND agent_id = :agent AND is_ask AND replied_at IS NULL
             AND NOT reminded AND (announced OR read_at IS NOT NULL)
           ORDER BY sender_id, message_id""",
        room=agent["room_id"],
        agent=agent["id"],
    )


def _update_deliveries(
    tx: Transaction, agent: Row, assignments: str, message_ids: Sequence[int]
) -> None:
    for message_id in message_ids:
        tx.execute(
            f"""UPDATE deliveries SET {assignments}
                WHERE message_id = :message AND agent_id = :agent""",
            message=message_id,
            agent=agent["id"],
        )
