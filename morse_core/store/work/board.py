"""Looks up tasks. The `tasks` module changes them."""

import dataclasses
import hashlib
import json
import marshal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from morse_core import names
from morse_core.errors import NotFoundError
from morse_core.rules import stalls
from morse_core.store.mail import addressing, messages
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import code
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
    first, before = messages.load(tx, task_id), among(tx, room_id, task.after) if task.after else []
    return dataclasses.replace(
        task,
        body=first.body if first.subject else None,
        builds_on=(*before, *_code_behind(tx, room_id, before)),
    )


def _code_behind(tx: Transaction, room_id: int, before: Sequence[Task]) -> list[Task]:
    """Returns the nearest tasks with code that lie behind those of `before` that have none.

    A task's commit holds the code that the task built on. A review that changed nothing has no
    commit, so what follows the review needs the code from further back.
    """
    seen = {task.id for task in before}
    wanted = {number for task in before if not task.commit for number in task.after} - seen
    if not (wanted and code.exists(tx, room_id)):
        return []
    sql = f"SELECT id, after, state, commit_id FROM tasks WHERE id {tx.among(':ids')}"
    found = []
    while wanted:
        seen |= wanted
        rows, wanted = tx.rows(sql, ids=tx.array(wanted)), set()
        for number, after, state, commit in rows:
            if commit and state != "cancelled":
                found.append(number)
            else:
                wanted |= set(json.loads(after)) - seen
    return among(tx, room_id, found) if found else []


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


def revision(tx: Transaction, room_id: int) -> str:
    """Returns a digest of what can change in `whole`, at a small part of the cost of loading it."""
    columns = "id, state, owner_id, changed_at, addressees, note, branch, commit_id, landed_in"
    rows = tx.rows(
        f"""SELECT {columns} FROM tasks {tx.using("tasks_unfinished")}
            WHERE room_id = :room AND NOT finished ORDER BY id""",
        room=room_id,
    )
    rows += tx.rows(
        f"""SELECT {columns} FROM tasks {tx.using("tasks_finished")}
            WHERE finished AND room_id = :room
            ORDER BY changed_at DESC, id DESC LIMIT {_FINISHED_SHOWN}""",
        room=room_id,
    )
    # Version 2 writes equal values alike, whether or not they are the same object.
    return hashlib.sha256(marshal.dumps(list(map(tuple, rows)), 2)).hexdigest()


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
    may = cache(lambda addressees: taker_test(json.loads(addressees))(agent))
    rows = tx.batches(
        f"""SELECT id, addressees, author_id, offered_to FROM tasks {tx.using("tasks_open")}
           WHERE room_id = :room AND state = 'open' AND id > :after ORDER BY id""",
        room=agent["room_id"],
    )
    return (row for row in rows if may(row["addressees"]))


def taker_test(to: Iterable[str]) -> Callable[[Row], bool]:
    """Returns a function that tells whether an agent may take a task that is addressed to `to`.

    Groups are matched now, so that an agent who joined after the task was added may take it too.
    """
    address = names.address(to) if to else names.Address(everyone=True)
    named = set(map(names.key, address.names))

    def may_take(agent: Row) -> bool:
        if agent["key"] in named:
            return True
        in_group = any(addressing.is_member(agent, group) for group in address.groups)
        return not agent["is_operator"] and (address.everyone or in_group)

    return may_take


def possible_takers(tx: Transaction, room_id: int) -> list[Row]:
    sql = "SELECT * FROM agents WHERE room_id = :room AND (joined OR is_operator) ORDER BY key"
    return tx.rows(sql, room=room_id)


def stuck(tx: Transaction, room_id: int) -> list[stalls.StuckTask]:
    """Returns the tasks that may be stalls. Of the tasks with one cause, it returns the latest.

    A cause is an owner, a cancelled task, or the addressees of tasks that have long been open.
    """
    owned = f"""SELECT max(t.id) AS id, count(*) AS total, a.name AS cause
                FROM tasks t {tx.using("tasks_taken")} CROSS JOIN agents a
                WHERE t.room_id = :room AND state = 'taken' AND a.id = owner_id
                  AND NOT a.is_operator GROUP BY a.name"""
    stranded = f"""SELECT max(id) AS id, count(*) AS total, cause FROM (
                SELECT t.id, min(blocker_id) AS cause
                FROM tasks t {tx.using("tasks_unfinished")} CROSS JOIN task_waits
                WHERE room_id = :room AND NOT finished AND task_id = t.id
                  AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = blocker_id AND NOT finished)
                GROUP BY t.id) waiting GROUP BY cause"""
    untaken = f"""SELECT max(id) AS id, count(*) AS total, addressees AS cause
                FROM tasks {tx.using("tasks_open")} WHERE room_id = :room AND state = 'open'
                  AND (changed_at <= :overdue OR changed_steady <= :overdue_steady)
                GROUP BY addressees"""

    def latest(groups: str) -> Iterator[tuple[stalls.StuckTask, Any]]:
        for number, title, changed_at, steady, total, cause in tx.rows(
            f"""SELECT t.id, title, changed_at, changed_steady, total, cause
                FROM ({groups}) latest CROSS JOIN tasks t WHERE t.id = latest.id ORDER BY t.id""",
            room=room_id,
            overdue=tx.now.wall - stalls.UNTAKEN_SECONDS,
            overdue_steady=tx.now.steady - stalls.UNTAKEN_SECONDS,
        ):
            age = tx.now.at_least_since(steady)
            task = stalls.StuckTask(number, title, changed_at, earlier=total - 1, steady_age=age)
            yield task, cause

    found = [task._replace(owner=owner) for task, owner in latest(owned)]
    found += [task._replace(cancelled=cancelled) for task, cancelled in latest(stranded)]
    everyone = cache(lambda: possible_takers(tx, room_id))
    for task, addressees in latest(untaken):
        takers = filter(taker_test(json.loads(addressees)), everyone())
        found.append(task._replace(takers=[agent["name"] for agent in takers]))
    return found


def _load(tx: Transaction, rest: str, **values: object) -> list[Task]:
    rows = tx.rows(f"{_TASKS} {rest}", **values)
    waits_on: defaultdict[int, list[int]] = defaultdict(list)
    if waiting := [row["id"] for row in rows if row["state"] == "waiting"]:
        sql = f"""SELECT task_id, blocker_id FROM task_waits WHERE task_id {tx.among(":ids")}
                  ORDER BY task_id, blocker_id"""
        for task_id, blocker in tx.rows(sql, ids=tx.array(waiting)):
            waits_on[task_id].append(blocker)
    return [_task(row, waits_on[row["id"]]) for row in rows]


def _task(row: Row, waits_on: Sequence[int]) -> Task:
    return Task(
        id=row["id"],
        thread_id=names.thread_id(row["id"]),
        title=row["title"],
        state=row["state"],
        author=row["author"],
        owner=row["owner"],
        to=tuple(json.loads(row["addressees"])),
        after=tuple(json.loads(row["after"])),
        waits_on=tuple(waits_on),
        paths=tuple(json.loads(row["paths"])),
        note=row["note"],
        created_at=row["created_at"],
        changed_at=row["changed_at"],
        branch=row["commit_id"] and row["branch"],
        commit=row["commit_id"],
        landed=row["state"] == "done" and row["landed_in"] is not None,
    )
