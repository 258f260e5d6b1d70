"""Gathers the facts that the `attention` rules need, and records their decision."""

import json

from morse_core.rules import attention
from morse_core.store import counters, mutes
from morse_core.store.transaction import Row, Transaction

_MAIL = """SELECT message_id, sender_id, thread, conversation, verdict, announced, inlined,
                  redelivered, steady, urgent FROM deliveries"""


def urgent(tx: Transaction, agent_id: int) -> list[attention.Mail]:
    """What has yet to cut in."""
    rows = tx.execute(
        f"""{_MAIL} INDEXED BY deliveries_urgent
            WHERE agent_id = :agent AND urgent AND read_at IS NULL AND NOT announced
            ORDER BY message_id""",
        agent=agent_id,
    )
    return list(map(attention.Mail._make, rows))


def unread(tx: Transaction, agent_id: int, *, after: int = 0) -> list[attention.Mail]:
    rows = tx.execute(
        f"""{_MAIL} INDEXED BY deliveries_unread
            WHERE agent_id = :agent AND read_at IS NULL AND message_id > :after
            ORDER BY message_id""",
        agent=agent_id,
        after=after,
    )
    return list(map(attention.Mail._make, rows))


def reader(tx: Transaction, agent: Row) -> attention.Reader:
    return attention.Reader(tx.now, json.loads(agent["notices"]), mutes.active(tx, agent["id"]))


def record(tx: Transaction, agent: Row, decision: attention.Decision) -> None:
    announced = {item.id for item in decision.announce}
    for message_id in announced | decision.verdicts.keys():
        tx.execute(
            """UPDATE deliveries SET verdict = coalesce(:verdict, verdict),
                                     announced = announced OR :announced
               WHERE message_id = :message AND agent_id = :agent""",
            verdict=decision.verdicts.get(message_id),
            announced=message_id in announced,
            message=message_id,
            agent=agent["id"],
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
