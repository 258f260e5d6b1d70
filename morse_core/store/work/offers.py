"""Mails each open task to one agent, so that nobody polls and the others stay asleep."""

from morse_core.store.attention import counters
from morse_core.store.mail import filing
from morse_core.store.members import agents, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board
from morse_core.types.agents import PRESENCES
from morse_core.types.mail import Draft
from morse_core.types.tasks import Task


def offer(tx: Transaction, task: Task, actor: Row, *, to_actor: bool) -> None:
    """Mails an open task to the most available agent that may take it.

    The `actor` opened the task and knows of it. It is chosen only with `to_actor`, and then last
    among the agents that are online.
    """
    room_id = actor["room_id"]
    sql = f"""SELECT coalesce(owner_id, offered_to), count(*)
              FROM tasks {tx.using("tasks_unfinished")}
              WHERE room_id = :room AND NOT finished GROUP BY 1"""
    load = {row[0]: row[1] for row in tx.rows(sql, room=room_id)}

    def rank(agent: Row) -> tuple[int, ...]:
        presence = roster.presence(tx, agent)
        occupied = load.get(agent["id"], 0) + (agent["status"] in ("working", "blocked"))
        is_away = presence == "offline" or bool(agent["stop"])
        unread = counters.unread(tx, agent["id"])
        return is_away, agent["id"] == actor["id"], PRESENCES.index(presence), occupied, unread

    able = [a for a in board.takers(tx, room_id, task.to) if to_actor or a["id"] != actor["id"]]
    if able:
        _mail(tx, task, min(able, key=rank))


def on_arrival(tx: Transaction, agent: Row) -> None:
    """Mails an agent that has just arrived the oldest task that no online agent was told of."""

    def is_known(offered_to: int | None) -> bool:
        if (
            offered_to is None or offered_to == agent["id"]
        ):  # back from a restart, it may have forgotten
            return False
        return roster.presence(tx, agents.get(tx, offered_to)) != "offline"

    by_others = (row for row in board.open_for(tx, agent) if row["author_id"] != agent["id"])
    untold = next((row["id"] for row in by_others if not is_known(row["offered_to"])), None)
    if untold:
        _mail(tx, board.get(tx, agent["room_id"], untold), agent)


def _mail(tx: Transaction, task: Task, agent: Row) -> None:
    """Offers the task to the agent. An agent that has read it before is told that it is open."""
    sql = "UPDATE tasks SET offered_to = :agent WHERE id = :task RETURNING author_id"
    author = agents.get(tx, tx.value(sql, agent=agent["id"], task=task.id))
    sql = "SELECT read_at FROM deliveries WHERE message_id = :task AND agent_id = :agent"
    if (earlier := tx.row(sql, task=task.id, agent=agent["id"])) is None:
        filing.deliver_task(tx, author, agent, task.id)
    elif earlier["read_at"] is not None:
        again = Draft(None, f"Task {task.id} is open again: {task.title}", thread=task.id)
        filing.file_to(tx, author, [agent], again)
