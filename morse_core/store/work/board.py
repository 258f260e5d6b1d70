"""Looks up tasks. The `tasks` module changes them."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from functools import cache

from morse_core import names
from morse_core.errors import NotFoundError
from morse_core.rules import stalls
from morse_core.store.mail import addressing, messages
from morse_core.store.transaction import Row, Transaction
from morse_core.types.tasks import Board, Task

_FINISHED_SHOWN = 200
_TASKS = """SELECT t.*, (SELECT name FROM agents WHERE id = author_id) AS author,
                   (SELECT name FROM agents WHERE id = owner_id) AS owner FROM tasks t"""


def get(tx: Transaction, room_id: int, task_id: int) -> Task:
    if found := among(tx, room_id, [task_id]):
        return found[0]
    raise NotFoundError(
        f"There is no task {task_id} in this room. The list of tasks has their ids."
    )


def in_full(tx: Transaction, room_id: int, task_id: int) -> Task:
    """Returns a task with its body, and the tasks that it builds on."""
    task = get(tx, room_id, task_id)
    first, before = messages.load(tx, task_id), among(tx, room_id, task.after) if task.after else ()
    return dataclasses.replace(
        task, body=first.body if first.subject else None, builds_on=tuple(before)
    )


def untaken_followers(tx: Transaction, room_id: int, task_id: int) -> list[int]:
    """Returns the waiting and open tasks that have this task in their `after`."""
    rows = tx.rows(
        f"""SELECT id, after FROM tasks {tx.using("tasks_unfinished")}
           WHERE room_id = :room AND NOT finished AND state != 'taken' AND id > :task
           ORDER BY id""",
        room=room_id,
        task=task_id,
    )
    return [follower for follower, after in rows if task_id in json.loads(after)]


def among(tx: Transaction, room_id: int, ids: Iterable[int]) -> list[Task]:
    where = f"WHERE t.id {tx.among(':ids')} AND +room_id = :room ORDER BY t.id"
    return _load(tx, where, ids=tx.array(ids), room=room_id)


def page(tx: Transaction, room_id: int, *, finished: bool, after: int, limit: int) -> list[Task]:
    index, which = ("tasks_by_room", "") if finished else ("tasks_unfinished", "NOT finished AND")
    where = f"""{tx.using(index)} WHERE {which} room_id = :room AND t.id > :after
                ORDER BY t.id LIMIT :limit"""
    return _load(tx, where, room=room_id, after=after, limit=limit)


def finished_since(tx: Transaction, room_id: int, since: float) -> list[Task]:
    where = f"""{tx.using("tasks_finished")}
                WHERE finished AND room_id = :room AND changed_at >= :since
                ORDER BY changed_at DESC, t.id DESC LIMIT {_FINISHED_SHOWN}"""
    return _load(tx, where, room=room_id, since=since)[::-1]


def whole(tx: Transaction, room_id: int) -> Board:
    """Returns every unfinished task, and the latest finished tasks."""
    ended = finished_since(tx, room_id, 0)
    rest = page(tx, room_id, finished=False, after=0, limit=unfinished(tx, room_id))
    return Board(sorted(ended + rest, key=lambda task: task.id), len(ended) == _FINISHED_SHOWN)


def unfinished(tx: Transaction, room_id: int) -> int:
    """Returns how many of the room's tasks are neither done nor cancelled."""
    sql = f"SELECT count(*) FROM tasks {tx.using('tasks_unfinished')} WHERE room_id = :room"
    return int(tx.value(f"{sql} AND NOT finished", room=room_id))


def taken(tx: Transaction, room_id: int) -> list[Task]:
    where = f"{tx.using('tasks_taken')} WHERE room_id = :room AND state = 'taken' ORDER BY t.id"
    return _load(tx, where, room=room_id)


def owned_by(tx: Transaction, agent: Row, limit: int) -> list[Task]:
    """Returns the oldest tasks that the agent has taken and not finished."""
    where = f"""{tx.using("tasks_taken")} WHERE room_id = :room AND owner_id = :agent
                AND state = 'taken' ORDER BY t.id LIMIT :limit"""
    return _load(tx, where, room=agent["room_id"], agent=agent["id"], limit=limit)


def written_by(tx: Transaction, agent: Row, limit: int) -> list[Task]:
    """Returns the oldest unfinished tasks that the agent wrote, and does not hold itself."""
    where = f"""{tx.using("tasks_unfinished")} WHERE room_id = :room AND NOT finished
                AND author_id = :agent AND coalesce(owner_id, 0) != :agent
                ORDER BY t.id LIMIT :limit"""
    return _load(tx, where, room=agent["room_id"], agent=agent["id"], limit=limit)


def has_finished_any(tx: Transaction, agent: Row) -> bool:
    """Returns whether any task that the agent owned or wrote has finished."""
    sql = "SELECT 1 FROM tasks WHERE finished AND {} = :agent LIMIT 1"
    return any(
        tx.row(sql.format(column), agent=agent["id"]) for column in ("owner_id", "author_id")
    )


def open_for(tx: Transaction, agent: Row) -> Iterator[Row]:
    """Yields the open tasks that the agent may take, oldest first."""
    may = cache(lambda addressees: may_take(agent, json.loads(addressees)))
    rows = tx.batches(
        f"""SELECT id, addressees, author_id, offered_to FROM tasks {tx.using("tasks_open")}
           WHERE room_id = :room AND state = 'open' AND id > :after ORDER BY id""",
        room=agent["room_id"],
    )
    return (row for row in rows if may(row["addressees"]))


def may_take(agent: Row, to: Iterable[str]) -> bool:
    """Returns whether the agent may take a task that is addressed to `to`.

    Groups are matched now, so that an agent who joined after the task was added may take it too.
    """
    address = names.address(to) if to else names.Address(everyone=True)
    if agent["key"] in map(names.key, address.names):
        return True
    in_group = any(addressing.is_member(agent, group) for group in address.groups)
    return not agent["is_operator"] and (address.everyone or in_group)


def takers(tx: Transaction, room_id: int, to: Iterable[str]) -> list[Row]:
    sql = "SELECT * FROM agents WHERE room_id = :room AND (joined OR is_operator) ORDER BY key"
    return [agent for agent in tx.rows(sql, room=room_id) if may_take(agent, to)]


def stuck(tx: Transaction, room_id: int) -> list[stalls.StuckTask]:
    """Returns the tasks that may be stalls. Of open tasks for the same takers, only the latest."""
    owned = tx.rows(
        f"""SELECT t.id, title, changed_at, a.name FROM tasks t {tx.using("tasks_taken")}
           CROSS JOIN agents a
           WHERE t.room_id = :room AND state = 'taken' AND a.id = owner_id AND NOT a.is_operator
           ORDER BY owner_id, t.id""",
        room=room_id,
    )
    stranded = tx.rows(
        f"""SELECT t.id, title, changed_at, NULL, min(blocker_id)
           FROM tasks t {tx.using("tasks_unfinished")} CROSS JOIN task_waits
           WHERE room_id = :room AND NOT finished AND task_id = t.id
             AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = blocker_id AND NOT finished)
           GROUP BY t.id ORDER BY t.id""",
        room=room_id,
    )
    found = [stalls.StuckTask(*row) for row in (*owned, *stranded)]
    for latest, total in tx.rows(
        f"""SELECT max(id), count(*) FROM tasks {tx.using("tasks_open")}
           WHERE room_id = :room AND state = 'open' AND changed_at <= :overdue
           GROUP BY addressees ORDER BY addressees""",
        room=room_id,
        overdue=tx.now.wall - stalls.UNTAKEN_SECONDS,
    ):
        task = get(tx, room_id, latest)
        may = [agent["name"] for agent in takers(tx, room_id, task.to)]
        found.append(
            stalls.StuckTask(task.id, task.title, task.changed_at, takers=may, earlier=total - 1)
        )
    return found


def _load(tx: Transaction, rest: str, **values: object) -> list[Task]:
    return [_task(tx, row) for row in tx.rows(f"{_TASKS} {rest}", **values)]


def _task(tx: Transaction, row: Row) -> Task:
    sql = "SELECT blocker_id FROM task_waits WHERE task_id = :task ORDER BY blocker_id"
    return Task(
        id=row["id"],
        thread_id=names.thread_id(row["id"]),
        title=row["title"],
        state=row["state"],
        author=row["author"],
        owner=row["owner"],
        to=tuple(json.loads(row["addressees"])),
        after=tuple(json.loads(row["after"])),
        waits_on=tuple(tx.column(sql, task=row["id"])) if row["state"] == "waiting" else (),
        paths=tuple(json.loads(row["paths"])),
        note=row["note"],
        created_at=row["created_at"],
        changed_at=row["changed_at"],
        branch=row["commit_id"] and row["branch"],
        commit=row["commit_id"],
        landed=row["state"] == "done" and row["landed_in"] is not None,
    )
