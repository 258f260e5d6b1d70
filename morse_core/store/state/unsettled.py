"""Picks out the rooms that may need a person, so that quiet rooms cost next to nothing."""

from morse_core.rules import stalls
from morse_core.store.transaction import Transaction
from morse_core.store.work import code


def room_ids(tx: Transaction) -> set[int]:
    """Returns every room that has a question or a stall, and some that do not.

    It has a condition for each source of `stalls.Facts`, so a new source needs one here.
    """
    sources = (
        """agents a LEFT JOIN tallies t ON t.agent_id = a.id AND t.name = 'unread'
           WHERE a.room_id = r.id AND joined AND NOT is_operator
             AND (problem IS NOT NULL OR status IN ('working', 'blocked')
                  OR observed AND departure = 'went offline' OR t.total >= :pile)""",
        f"""deliveries {tx.using("deliveries_unanswered")}
            WHERE room_id = r.id AND is_ask AND replied_at IS NULL AND NOT answered""",
        "parks p JOIN agents a ON a.id = p.agent_id WHERE a.room_id = r.id AND thread IS NOT NULL",
        "ask_rates WHERE room_id = r.id AND loop_until >= :now",
        f"tasks {tx.using('tasks_unfinished')} WHERE room_id = r.id AND NOT finished",
        f"tasks {tx.using('tasks_unlanded')} WHERE room_id = r.id AND {code.UNLANDED}",
        "conflicts WHERE room_id = r.id AND collided_at IS NOT NULL",
    )
    any_source = " OR ".join(f"EXISTS (SELECT 1 FROM {source})" for source in sources)
    last_held = f"""SELECT steady FROM deliveries {tx.using("deliveries_by_verdict")}
        WHERE room_id = r.id AND verdict = 'rate_limited' ORDER BY message_id DESC LIMIT 1"""
    found = tx.column(
        f"SELECT id FROM rooms r WHERE {any_source} OR ({last_held}) >= :since",
        pile=stalls.PILE_MESSAGES,
        now=tx.now.wall,
        since=tx.now.steady - stalls.FLOOD_SECONDS,
    )
    return set(found)


def has_young_prompt(tx: Transaction, among: set[int]) -> bool:
    """Returns whether an agent of these rooms is at a permission prompt that is not yet a stall."""
    sql = """SELECT room_id FROM agents
             WHERE joined AND problem = 'permission' AND problem_at > :since"""
    return not among.isdisjoint(tx.column(sql, since=tx.now.wall - stalls.PERMISSION_SECONDS))
