"""Gathers the facts that `attention` rules on, and records what it ruled."""

import json

from morse_core.rules import attention
from morse_core.store import counters, mutes
from morse_core.store.transaction import Row, Transaction


def unread(tx: Transaction, agent_id: int, *, after: int = 0) -> list[attention.Mail]:
    rows = tx.execute(
        """SELECT message_id, sender_id, thread, conversation, verdict, announced, inlined,
                  redelivered, steady FROM deliveries INDEXED BY deliveries_unread
           WHERE agent_id = ? AND read_at IS NULL AND message_id > ? ORDER BY message_id""",
        *(agent_id, after),
    )
    return list(map(attention.Mail._make, rows))


def reader(tx: Transaction, agent: Row) -> attention.Reader:
    return attention.Reader(tx.now, json.loads(agent["notices"]), mutes.active(tx, agent["id"]))


def record(tx: Transaction, agent: Row, decision: attention.Decision) -> None:
    announced = {item.id for item in decision.announce}
    for message_id in announced | decision.verdicts.keys():
        tx.execute(
            """UPDATE deliveries SET verdict = coalesce(?, verdict), announced = announced OR ?
               WHERE message_id = ? AND agent_id = ?""",
            *(decision.verdicts.get(message_id), message_id in announced, message_id, agent["id"]),
        )
    if decision.notice:
        window = [*attention.in_window(json.loads(agent["notices"]), tx.now), tx.now.steady]
        tx.execute("UPDATE agents SET notices = ? WHERE id = ?", json.dumps(window), agent["id"])
        counters.count(tx, agent["id"], "notices")
        counters.beat(tx, agent["room_id"], notices=1)
