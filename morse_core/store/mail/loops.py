"""Notices two agents that keep asking each other. Conversation has no ceiling to stop them."""

import json

from morse_core.rules import stalls
from morse_core.store.transaction import Row, Transaction


def count_ask(tx: Transaction, asker: Row, asked: Row) -> None:
    """Records an ask between two agents, and flags both if it begins a loop."""
    if asker["is_operator"] or asked["is_operator"]:
        return
    low, high = sorted((asker["id"], asked["id"]))
    pair, now = {"room": asker["room_id"], "low": low, "high": high}, tx.now.wall
    known = tx.row(
        "SELECT * FROM ask_rates WHERE room_id = :room AND low = :low AND high = :high", **pair
    )
    times = [*json.loads(known["asked_at"] if known else "[]"), int(now)][-stalls.LOOP_ASKS :]
    began, until = (known["loop_at"], known["loop_until"]) if known else (None, 0)
    if stalls.is_loop(times, now):
        # A pair that hovers about the rate is in one loop, and is not told again and again.
        if began is None or now > until + stalls.LOOP_SECONDS:
            began = now
            for told, other in ((asker, asked), (asked, asker)):
                sql = "UPDATE agents SET loop_with = :other WHERE id = :agent"
                tx.execute(sql, other=other["name"], agent=told["id"])
        until = times[0] + stalls.LOOP_SECONDS
    tx.execute(
        """INSERT INTO ask_rates (room_id, low, high, asked_at, loop_at, loop_until)
           VALUES (:room, :low, :high, :times, :began, :until)
           ON CONFLICT (room_id, low, high)
           DO UPDATE SET asked_at = :times, loop_at = :began, loop_until = :until""",
        **pair,
        times=json.dumps(times),
        began=began,
        until=until,
    )


def mark_told(tx: Transaction, agent_id: int) -> None:
    """Clears the flag that says the agent has yet to be told of its loop."""
    tx.execute("UPDATE agents SET loop_with = NULL WHERE id = :agent", agent=agent_id)


def current(tx: Transaction, room_id: int) -> list[stalls.Loop]:
    rows = tx.rows(
        """SELECT one.name, other.name, loop_at FROM ask_rates r
           JOIN agents one ON one.id = low JOIN agents other ON other.id = high
           WHERE r.room_id = :room AND loop_until >= :now ORDER BY low, high""",
        room=room_id,
        now=tx.now.wall,
    )
    return [stalls.Loop((min(a, b), max(a, b)), began) for a, b, began in rows]
