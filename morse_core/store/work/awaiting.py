"""Finds whom each agent is waiting on: for an answer, or for a task that it wrote."""

import json
from collections import defaultdict

from morse_core.store.transaction import Transaction

_ANYONE = "any agent"


def by_agent(tx: Transaction, room_id: int) -> dict[str, tuple[str, ...]]:
    """Returns, for each agent that awaits anything, the names or addresses that it waits on.

    No answer is awaited from a retired agent, or by an agent that is done.
    """
    found: defaultdict[str, set[str]] = defaultdict(set)
    for asker, asked in tx.rows(
        f"""SELECT DISTINCT asker.name, asked.name
            FROM deliveries d {tx.using("deliveries_unanswered")}
            CROSS JOIN agents asker CROSS JOIN agents asked
            WHERE d.room_id = :room AND is_ask AND replied_at IS NULL AND NOT answered
              AND asker.id = d.sender_id AND asked.id = d.agent_id
              AND asker.status != 'done' AND (asked.joined OR asked.is_operator)""",
        room=room_id,
    ):
        found[asker].add(asked)
    tasks = tx.rows(
        f"""SELECT (SELECT name FROM agents WHERE id = author_id),
                   (SELECT name FROM agents WHERE id = owner_id), addressees, state
            FROM tasks {tx.using("tasks_unfinished")} WHERE room_id = :room AND NOT finished
            GROUP BY author_id, owner_id, addressees, state""",
        room=room_id,
    )
    owners = {owner for _, owner, _, _ in tasks}
    for author, owner, addressees, state in tasks:
        if state == "waiting" and author in owners:  # it may wait on the author's own work
            continue
        if others := set([owner] if owner else json.loads(addressees) or [_ANYONE]) - {author}:
            found[author] |= others
    return {name: tuple(sorted(others)) for name, others in found.items()}
