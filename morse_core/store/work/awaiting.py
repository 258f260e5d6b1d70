"""Finds whom each agent is waiting on: for an answer, or for a task that it wrote."""

import json
from collections import defaultdict

from morse_core.store.transaction import Transaction

_ANYONE = "any agent"


def by_agent(tx: Transaction, room_id: int) -> dict[str, tuple[str, ...]]:
    """Returns, for each agent that awaits anything, the names or addresses that it waits on."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for asker, asked in tx.rows(
        f"""SELECT DISTINCT asker.name, asked.name
            FROM deliveries d {tx.using("deliveries_unanswered")}
            CROSS JOIN agents asker CROSS JOIN agents asked
            WHERE d.room_id = :room AND is_ask AND replied_at IS NULL AND NOT answered
              AND asker.id = d.sender_id AND asked.id = d.agent_id""",
        room=room_id,
    ):
        found[asker].add(asked)
    for author, owner, addressees in tx.rows(
        f"""SELECT (SELECT name FROM agents WHERE id = author_id),
                   (SELECT name FROM agents WHERE id = owner_id), addressees
            FROM tasks {tx.using("tasks_unfinished")} WHERE room_id = :room AND NOT finished
            GROUP BY author_id, owner_id, addressees""",
        room=room_id,
    ):
        if others := set([owner] if owner else json.loads(addressees) or [_ANYONE]) - {author}:
            found[author] |= others
    return {name: tuple(sorted(others)) for name, others in found.items()}
