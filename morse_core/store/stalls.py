"""Gathers the facts from which `stalls` works out what needs a person. Each query is bounded."""

from collections import Counter
from collections.abc import Sequence

from morse_core import names
from morse_core.model import Agent
from morse_core.rules import stalls
from morse_core.store.transaction import Transaction

_MOST_ROWS = 1000

# An ask is moot once anyone has answered it, or its asker has finished and waits no longer.
_NOT_MOOT = """NOT EXISTS (SELECT 1 FROM deliveries
                           WHERE message_id = d.message_id AND replied_at IS NOT NULL)
    AND (asker.is_operator OR asker.joined AND (asker.status != 'done' OR EXISTS (
        SELECT 1 FROM parks WHERE agent_id = asker.id AND thread = d.message_id)))"""


def find(tx: Transaction, room_id: int, roster: Sequence[Agent]) -> list[stalls.Stall]:
    behind = [agent.name for agent in roster if agent.unread >= stalls.PILE_MESSAGES]
    piles = [_pile(tx, room_id, name) for name in behind]
    return stalls.find(roster, _open_asks(tx, room_id), piles, _floods(tx, room_id), tx.now.wall)


def questions_for(tx: Transaction, room_id: int, name: str) -> list[int]:
    """The asks that `name` still owes an answer."""
    return tx.column(
        f"""SELECT d.message_id FROM (
               SELECT * FROM deliveries INDEXED BY deliveries_open_asks
               WHERE room_id = :room AND is_ask AND replied_at IS NULL
                 AND agent_id = (SELECT id FROM agents WHERE room_id = :room AND key = :key)
               LIMIT :most) d
           JOIN agents asker ON asker.id = d.sender_id WHERE {_NOT_MOOT}""",
        room=room_id,
        key=names.key(name),
        most=_MOST_ROWS,
    )


def _open_asks(tx: Transaction, room_id: int) -> list[stalls.OpenAsk]:
    """The latest between each pair."""
    rows = tx.rows(
        f"""SELECT d.message_id, asker.name, asked.name, d.read_at FROM (
               SELECT max(message_id) AS id, agent_id FROM deliveries
               INDEXED BY deliveries_open_asks
               WHERE room_id = :room AND is_ask AND replied_at IS NULL
               GROUP BY agent_id, sender_id LIMIT :most) latest
           CROSS JOIN deliveries d ON d.message_id = latest.id AND d.agent_id = latest.agent_id
           JOIN agents asker ON asker.id = d.sender_id JOIN agents asked ON asked.id = d.agent_id
           WHERE {_NOT_MOOT}""",
        room=room_id,
        most=_MOST_ROWS,
    )
    return [stalls.OpenAsk(names.thread_id(row[0]), *row[1:]) for row in rows]


def _pile(tx: Transaction, room_id: int, name: str) -> stalls.Pile:
    times = tx.column(
        """SELECT (SELECT at FROM messages WHERE id = message_id) FROM (
               SELECT * FROM deliveries INDEXED BY deliveries_unread
               WHERE agent_id = (SELECT id FROM agents WHERE room_id = :room AND key = :key)
                 AND read_at IS NULL ORDER BY message_id LIMIT :most)
           WHERE copy_of IS NULL AND (conversation OR NOT inlined) LIMIT :pile""",
        room=room_id,
        key=names.key(name),
        most=_MOST_ROWS,
        pile=stalls.PILE_MESSAGES,
    )
    return stalls.Pile(name, len(times), min(times, default=tx.now.wall))


def _floods(tx: Transaction, room_id: int) -> list[stalls.Flood]:
    rows = tx.rows(
        """SELECT DISTINCT message_id, thread, (SELECT name FROM agents WHERE id = sender_id) FROM (
               SELECT * FROM deliveries INDEXED BY deliveries_by_verdict
               WHERE room_id = :room AND verdict = 'rate_limited'
               ORDER BY message_id DESC LIMIT :most)
           WHERE steady BETWEEN :steady - :seconds AND :steady
             AND (SELECT abs(:now - at) <= :seconds FROM messages WHERE id = message_id)""",
        room=room_id,
        most=_MOST_ROWS,
        steady=tx.now.steady,
        seconds=stalls.FLOOD_SECONDS,
        now=tx.now.wall,
    )
    threads = Counter(thread for _, thread, _ in rows)
    hot = {thread: held for thread, held in threads.items() if held >= stalls.FLOOD_MESSAGES}
    scattered = Counter(sender for _, thread, sender in rows if thread not in hot)
    return [
        *(stalls.Flood("", names.thread_id(thread), held) for thread, held in hot.items()),
        *(stalls.Flood(sender, None, held) for sender, held in scattered.items()),
    ]
