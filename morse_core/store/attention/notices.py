"""Announces mail at a turn's start or end, or between two tool calls. The mail stays unread."""

import dataclasses
from collections.abc import Sequence

from morse_core.rules import attention
from morse_core.rules.notices import Notice
from morse_core.store.attention import decisions
from morse_core.store.mail import handovers, log, messages
from morse_core.store.members import agents, steering, turns
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import awaiting, board
from morse_core.types.mail import Message
from morse_core.types.tasks import Task

_CLOCK_SLACK_SECONDS = 0.1


def notice(
    tx: Transaction, agent: Row, *, turn_ends: bool, quote: bool, only_if_quoted: bool = False
) -> Notice | None:
    """Returns the notice that is due at a turn's start or end, if any, and records it as given.

    With `only_if_quoted`, mail that the notice could not quote is left unannounced.
    """
    if agent["stop"]:
        return None
    unanswered = _unanswered(tx, agent) if turn_ends else []
    reader = decisions.reader(tx, agent)
    mail = decisions.unannounced(tx, agent["id"])
    decision = attention.at_seam(mail, reader, reminding=bool(unanswered))
    due = decision.announce
    if only_if_quoted and due and not (quote and _quotable(tx, agent, due)):
        return None
    return give(tx, agent, decision, unanswered, quote=quote)


def remind(tx: Transaction, agent: Row, *, quote: bool) -> Notice | None:
    """Returns a reminder for an agent that ends its turn with a task in hand and awaits nothing.

    It gets one. If the next turn ends the same way, it becomes a person's concern.
    """
    if not agent["observed"] or agent["stop"] or agent["status"] == "blocked":
        return None
    tasks = tasks_in_hand(tx, agent, quote=quote)
    if not tasks or agent["name"] in awaiting.by_agent(tx, agent["room_id"]):
        if agent["reminded"]:
            agents.update(tx, agent, reminded=False)
        return None
    if agent["reminded"] or not spend_notice(tx, agent):
        return None
    agents.update(tx, agent, reminded=True)
    return Notice((), (), (), (), tasks=tasks)


def tasks_in_hand(tx: Transaction, agent: Row, *, quote: bool) -> list[Task]:
    """Returns the tasks that a notice names. Titles are peers' text, so they need `quote`."""
    tasks = board.owned_by(tx, agent, attention.TASKS_NAMED)
    return tasks if quote else [dataclasses.replace(task, title="") for task in tasks]


def announce_again(tx: Transaction, agent: Row, *, even_if_shown: bool) -> None:
    """Makes unread mail due again, since the conversation that was told of it may be gone.

    Mail that a notice showed was acted on then, except for a question that is still unanswered
    and a task that is still open.
    """
    tx.execute(
        f"""UPDATE deliveries {tx.using("deliveries_to_tell")}
            SET announced = FALSE, inlined = FALSE, redelivered = redelivered OR inlined
            WHERE agent_id = :agent AND read_at IS NULL AND announced = TRUE
              AND (NOT inlined OR (:even_if_shown AND (is_ask OR EXISTS (
                  SELECT 1 FROM tasks WHERE id = message_id AND state = 'open'))))""",
        agent=agent["id"],
        even_if_shown=even_if_shown,
    )


def remind_again(tx: Transaction, agent: Row) -> None:
    """Lets the questions that the agent has not answered be mentioned once more."""
    tx.execute(
        f"""UPDATE deliveries {tx.using("deliveries_unanswered")} SET reminded = FALSE
            WHERE room_id = :room AND agent_id = :agent AND is_ask AND replied_at IS NULL
              AND NOT answered AND reminded""",
        room=agent["room_id"],
        agent=agent["id"],
    )


def cut_in(tx: Transaction, agent: Row) -> Notice | None:
    """Returns a notice of urgent mail, to give between two tool calls. Other mail waits."""
    mail = [] if agent["stop"] else decisions.urgent(tx, agent["id"])
    decision = attention.at_seam(mail, decisions.reader(tx, agent))
    told = give(tx, agent, decision, quote=True)
    return told and told._replace(is_urgent=True)


def retract(tx: Transaction, agent: Row, told: Notice) -> None:
    """Makes the mail of a notice that never arrived due again. The notice stays spent."""
    turns.undo_wake(tx, agent)
    if told.tasks or told.reason:
        agents.update(tx, agent, reminded=False, owes_turn=bool(told.reason))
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


def give(
    tx: Transaction,
    agent: Row,
    decision: attention.Decision,
    unanswered: Sequence[int] = (),
    *,
    quote: bool,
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
    facts = tx.rows(
        f"SELECT kind, person FROM messages WHERE id {tx.among(':ids')}", ids=tx.array(announced)
    )
    offered = announced if agent["observed"] and all(kind == "task" for kind, _ in facts) else ()
    reminders = log.load(tx, unanswered, body_bytes=1)
    return Notice(
        announced,
        senders,
        quoted,
        reminders,
        has_person=any(row["person"] for row in facts),
        offered=offered,
    )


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
    again = {item.id for item in mail if item.redelivered}
    found = log.load(tx, crossed, body_bytes=attention.URGENT_BYTES)
    texts = [Notice.words(message) for message in found]
    fits = attention.may_inline(texts, urgent=urgent)
    if not fits or any(message.cut for message in found):
        return []
    return [
        dataclasses.replace(message, crossed=crossed[message.id], redelivered=message.id in again)
        for message in found
    ]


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
