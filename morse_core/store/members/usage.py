"""Keeps the tokens and cost that each agent's harness has reported."""

from collections import defaultdict
from collections.abc import Mapping

from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import Usage


def record(tx: Transaction, agent: Row, totals: Mapping[str, Usage]) -> None:
    """Records each conversation's or subagent's running totals. Repeating a report adds nothing."""
    for source, usage in totals.items():
        tx.execute(
            """INSERT INTO usage (agent_id, source, at, input, output, cached, context,
                                  context_window, cost)
               VALUES (:agent, :source, :now, :input, :output, :cached, :context, :window, :cost)
               ON CONFLICT (agent_id, source) DO UPDATE SET
                   at = CASE WHEN excluded.context IS NULL THEN usage.at ELSE :now END,
                   input = coalesce(:input, usage.input), output = coalesce(:output, usage.output),
                   cached = coalesce(:cached, usage.cached), cost = coalesce(:cost, usage.cost),
                   context = coalesce(:context, usage.context),
                   context_window = coalesce(:window, usage.context_window)""",
            agent=agent["id"],
            source=source,
            now=tx.now.wall,
            **usage._asdict(),
        )


def forget_context(tx: Transaction, agent: Row) -> None:
    """Drops the size of the agent's earlier conversations, now that it has begun a new one."""
    tx.execute("UPDATE usage SET context = NULL WHERE agent_id = :agent", agent=agent["id"])


def by_agent(tx: Transaction, room_id: int) -> dict[str, Usage]:
    """Returns each agent's totals, with the context of its latest conversation."""
    found = defaultdict(list)
    for name, *figures in tx.rows(
        """SELECT a.name, input, output, cached, context, context_window, cost
           FROM agents a CROSS JOIN usage u
           WHERE a.room_id = :room AND u.agent_id = a.id ORDER BY u.at, u.source""",
        room=room_id,
    ):
        found[name].append(Usage(*figures))
    totals = {}
    for name, parts in found.items():
        latest = next((part for part in reversed(parts) if part.context is not None), Usage())
        totals[name] = Usage.total(parts)._replace(context=latest.context, window=latest.window)
    return totals
