"""Mails each open task to one agent, so that nobody polls and the others stay asleep."""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from morse_core.store.attention import counters
from morse_core.store.mail import filing
from morse_core.store.members import agents, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board
from morse_core.types.agents import PRESENCES
from morse_core.types.mail import Draft


def offer(tx: Transaction, task_ids: Sequence[int], actor: Row, *, to_actor: bool) -> None:
    """Mails each of these open tasks to the most available agent that may take it.

    The `actor` opened the tasks and knows of them. It is chosen only with `to_actor`, and then last
    among the agents that are online. The statements grow with the agents, and not with the tasks.
    """
    room_id = actor["room_id"]
    sql = f"""SELECT coalesce(owner_id, offered_to), count(*)
              FROM tasks {tx.using("tasks_unfinished")}
              WHERE room_id = :room AND NOT finished GROUP BY 1"""
    load = {row[0]: row[1] for row in tx.rows(sql, room=room_id)}
    able = [a for a in board.possible_takers(tx, room_id) if to_actor or a["id"] != actor["id"]]
    given: Counter[int] = Counter()

    @cache
    def standing(index: int) -> tuple[tuple[int, ...], int, int]:
        agent = able[index]
        presence = roster.presence(tx, agent)
        is_away = presence == "offline" or bool(agent["stop"])
        occupied = load.get(agent["id"], 0) + (agent["status"] in ("working", "blocked"))
        nearness = is_away, agent["id"] == actor["id"], PRESENCES.index(presence)
        return nearness, occupied, counters.unread(tx, agent["id"])

    def rank(index: int) -> tuple[int, ...]:
        nearness, occupied, unread = standing(index)
        return *nearness, occupied + given[index], unread + given[index], index

    @cache
    def queue_for(addressees: str) -> list[tuple[int, ...]]:
        may_take = board.taker_test(json.loads(addressees))
        return sorted(rank(index) for index, agent in enumerate(able) if may_take(agent))

    chosen: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    sql = f"SELECT id, addressees, author_id FROM tasks WHERE id {tx.among(':ids')} ORDER BY id"
    for task_id, addressees, author_id in tx.rows(sql, ids=tx.array(task_ids)):
        if queue := queue_for(addressees):
            # A rank only worsens, so the first in the queue is the best once it is up to date.
            while queue[0] != (current := rank(queue[0][-1])):
                heapq.heapreplace(queue, current)
            given[current[-1]] += 1
            chosen[current[-1], author_id].append(task_id)
    for (index, author_id), ids in chosen.items():
        _mail(tx, ids, agents.get(tx, author_id), able[index])


def on_arrival(tx: Transaction, agent: Row) -> None:
    """Mails an agent that has just arrived the oldest task that no online agent was told of."""

    @cache
    def is_known(offered_to: int | None) -> bool:
        if offered_to is None or offered_to == agent["id"]:  # a restart may have made it forget
            return False
        return roster.presence(tx, agents.get(tx, offered_to)) != "offline"

    by_others = (row for row in board.open_for(tx, agent) if row["author_id"] != agent["id"])
    if untold := next((row for row in by_others if not is_known(row["offered_to"])), None):
        _mail(tx, [untold["id"]], agents.get(tx, untold["author_id"]), agent)


def _mail(tx: Transaction, task_ids: Sequence[int], author: Row, agent: Row) -> None:
    """Offers one author's tasks to the agent. Of a task that it has read, it is told afresh."""
    among, values = tx.among(":ids"), {"ids": tx.array(task_ids), "agent": agent["id"]}
    tx.execute(f"UPDATE tasks SET offered_to = :agent WHERE id {among}", **values)
    sql = f"""SELECT message_id, read_at FROM deliveries
              WHERE message_id {among} AND +agent_id = :agent"""
    read_at = {row[0]: row[1] for row in tx.rows(sql, **values)}
    if new := [task_id for task_id in task_ids if task_id not in read_at]:
        filing.deliver_tasks(tx, author, agent, new)
    if read := [task_id for task_id, at in read_at.items() if at is not None]:
        for task in board.among(tx, agent["room_id"], read):
            again = Draft(None, f"Task {task.id} is open again: {task.title}", thread=task.id)
            filing.file_to(tx, author, [agent], again)
