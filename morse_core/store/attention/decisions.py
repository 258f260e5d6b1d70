"""Gathers the facts that the `attention` rules need, and records their decision."""

import json
from collections import defaultdict

from morse_core.rules import attention
from morse_core.store.attention import counters, mutes
from morse_core.store.mail import handovers
from morse_core.store.transaction import Row, Transaction

_REPLIES_WEIGHED = 200
_UNANNOUNCED = "AND announced = FALSE AND muted = FALSE"


def urgent(tx: Transaction, agent_id: int) -> list[attention.Mail]:
    """Returns the agent's urgent mail that has not been announced."""
    where = "AND urgent AND NOT announced ORDER BY message_id"
    return _mail(tx, "deliveries_urgent", where, agent=agent_id)


def unannounced(tx: Transaction, agent_id: int, *, after: int = 0) -> list[attention.Mail]:
    """Returns the unread mail that has not been announced, except what a mute has set aside.

    Call `reader` first: it frees the mail of mutes that have ended.
    """
    where = f"{_UNANNOUNCED} AND message_id > :after ORDER BY message_id"
    return _mail(tx, "deliveries_to_tell", where, agent=agent_id, after=after)


def for_park(tx: Transaction, agent_id: int, thread: int | None) -> list[attention.Mail]:
    """Returns enough of the unread mail to decide on a park, however long the backlog is.

    Of the mail that is already announced, one message that would end the park is enough.
    """
    rows = tx.rows(_for_park(tx, thread), agent=agent_id, thread=thread)
    return sorted(set(map(attention.Mail._make, rows)))


def prefetch_for_park(tx: Transaction, agent_id: int, thread: int | None) -> None:
    tx.prefetch(_for_park(tx, thread), agent=agent_id, thread=thread)


def unread(tx: Transaction, agent_id: int) -> list[attention.Mail]:
    return _mail(tx, "deliveries_unread", "ORDER BY message_id", agent=agent_id)


def shown(tx: Transaction, agent_id: int) -> set[int]:
    """Returns the ids of the unread mail that a notice has quoted."""
    return {item.id for item in _mail(tx, "deliveries_shown", "AND inlined", agent=agent_id)}


def reader(tx: Transaction, agent: Row) -> attention.Reader:
    """Returns the agent's recent notices and active mutes. It frees the mail of ended mutes."""
    return attention.Reader(tx.now, json.loads(agent["notices"]), mutes.in_force(tx, agent["id"]))


def record(tx: Transaction, agent: Row, decision: attention.Decision) -> None:
    """Writes a decision's verdicts and marks, and counts the notice if it spends one."""
    announced, muted = {item.id for item in decision.announce}, set(decision.muted)
    changes = defaultdict(list)
    for number in announced | muted | decision.verdicts.keys():
        changes[decision.verdicts.get(number), number in announced, number in muted].append(number)
    for (verdict, is_announced, is_muted), ids in changes.items():
        handovers.update(
            tx,
            agent["id"],
            ids,
            """verdict = coalesce(:verdict, verdict), muted = :muted,
               announced = announced OR :announced""",
            verdict=verdict,
            announced=is_announced,
            muted=is_muted,
        )
    if decision.notice:
        window = [*attention.in_window(json.loads(agent["notices"]), tx.now), tx.now.steady]
        tx.execute(
            "UPDATE agents SET notices = :notices WHERE id = :agent",
            notices=json.dumps(window),
            agent=agent["id"],
        )
        counters.count(tx, agent["id"], "notices")
        counters.beat(tx, agent["room_id"], notices=1)


def _for_park(tx: Transaction, thread: int | None) -> str:
    ends_it = "" if thread is None else "AND NOT inlined"
    announced = f"AND announced = TRUE {ends_it} ORDER BY muted, message_id LIMIT 1"
    parts = [_select(tx, "deliveries_to_tell", rest) for rest in (_UNANNOUNCED, announced)]
    if thread is not None:
        replies = f"""AND thread != message_id AND thread = :thread
                      ORDER BY message_id LIMIT {_REPLIES_WEIGHED}"""
        parts.append(_select(tx, None, "AND message_id = :thread"))
        parts.append(_select(tx, "deliveries_unread_replies", replies))
    return " UNION ALL ".join(f"SELECT * FROM ({part}) AS part" for part in parts)


def _mail(tx: Transaction, index: str, rest: str, **values: object) -> list[attention.Mail]:
    return list(map(attention.Mail._make, tx.rows(_select(tx, index, rest), **values)))


def _select(tx: Transaction, index: str | None, rest: str) -> str:
    """Returns the query for the unread mail of `:agent`, with `rest` to narrow and order it."""
    return f"""SELECT message_id, sender_id, thread, conversation, verdict, announced, inlined,
                      redelivered, steady, urgent FROM deliveries {tx.using(index) if index else ""}
               WHERE agent_id = :agent AND read_at IS NULL {rest}"""
