"""Checks the counters by recounting the deliveries."""

from collections import Counter

from morse_core.store.transaction import Transaction


def miscounts(tx: Transaction) -> list[str]:
    """Returns a sentence for each counter that disagrees with the deliveries."""
    counted: Counter[tuple[int, str]] = Counter()
    for agent_id, verdict, total, unread in tx.rows(
        """SELECT agent_id, verdict, count(*), count(*) - count(read_at) FROM deliveries
           GROUP BY 1, 2"""
    ):
        counted.update({(agent_id, verdict): total, (agent_id, "deliveries"): total})
        counted[agent_id, "unread"] += unread
    kept = {
        (agent_id, name): total
        for agent_id, name, total in tx.rows(
            """SELECT agent_id, name, total - pruned FROM tallies
               WHERE name NOT IN ('notices', 'presence_lines')"""
        )
    }
    whose = """SELECT a.name || ' in ' || r.name FROM agents a JOIN rooms r ON r.id = a.room_id
               WHERE a.id = :agent"""
    return [
        f"'{name}' for {tx.value(whose, agent=agent_id)} is "
        f"{kept.get((agent_id, name), 0)}, but the deliveries show {counted[agent_id, name]}"
        for agent_id, name in sorted(counted.keys() | kept.keys())
        if kept.get((agent_id, name), 0) != counted[agent_id, name]
    ]
