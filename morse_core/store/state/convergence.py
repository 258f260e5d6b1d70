"""Tells whether a room's work has ended, and wakes the parks that wait for that."""

from morse_core import names
from morse_core.store.members import roster
from morse_core.store.transaction import Transaction
from morse_core.store.work import board, code


def has_converged(tx: Transaction, room_id: int) -> bool:
    """Returns whether all agents are done, all tasks finished, and no work waits unseen.

    An agent that is parked on an ask is not done.
    """
    members = "room_id = :room AND joined AND NOT is_operator"
    all_say_done = tx.value(
        f"""SELECT EXISTS (SELECT 1 FROM agents WHERE {members}) AND NOT EXISTS (
                SELECT 1 FROM agents {tx.using("agents_not_done")}
                WHERE {members} AND status != 'done')""",
        room=room_id,
    )
    if not all_say_done or board.unfinished(tx, room_id):
        return False
    return not any(
        agent.awaiting or (agent.unread and _has_unseen_work(tx, room_id, agent.name))
        for agent in roster.online(tx, room_id)
    )


def after_change(tx: Transaction, room_id: int, *, is_news: bool) -> None:
    """Records whether the room has converged and, if so, wakes the parks that wait for that.

    If the room had already converged, they are woken only if the change `is_news`.
    """
    converged = has_converged(tx, room_id)
    changed = tx.rowcount(
        "UPDATE rooms SET converged = :converged WHERE id = :room AND converged != :converged",
        converged=converged,
        room=room_id,
    )
    if converged and (changed or is_news):
        # An agent whose work awaits review must go on listening, since the work may come back.
        tx.rings += tx.column(
            f"""UPDATE parks SET converged = TRUE WHERE until_converged
               AND agent_id IN (SELECT id FROM agents WHERE room_id = :room)
               AND agent_id NOT IN (SELECT owner_id FROM tasks {tx.using("tasks_unlanded")}
                                    WHERE room_id = :room AND {code.AWAITS_REVIEW})
               RETURNING session_id""",
            room=room_id,
        )


def _has_unseen_work(tx: Transaction, room_id: int, name: str) -> bool:
    """Returns whether the agent has unseen mail other than broadcasts, duplicates or muted mail."""
    return bool(
        tx.row(
            f"""SELECT 1 FROM deliveries d {tx.using("deliveries_unseen")}
               CROSS JOIN messages m WHERE m.id = d.message_id
                 AND agent_id = (SELECT id FROM agents WHERE room_id = :room AND key = :key)
                 AND read_at IS NULL AND NOT inlined AND verdict NOT IN ('duplicate', 'muted')
                 AND m.recipients != :everyone LIMIT 1""",
            room=room_id,
            key=names.key(name),
            everyone=names.EVERYONE,
        )
    )
