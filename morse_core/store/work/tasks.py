"""Adds tasks and moves them. Each move is one transaction, so a task has one owner."""

import dataclasses
import json

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.rules import tasks as rules
from morse_core.store.mail import addressing, filing, handovers, messages
from morse_core.store.members import agents, roster
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board, offers
from morse_core.types.mail import Draft
from morse_core.types.tasks import Finished, NewTask, Task, TaskState


def add(tx: Transaction, me: Row, new: NewTask, *, operator: str, person: bool) -> Task:
    room_id = me["room_id"]
    if board.unfinished(tx, room_id) >= limits.UNFINISHED_TASKS:
        raise InputError(
            f"The limit is {limits.UNFINISHED_TASKS:,} unfinished tasks. Finish or cancel some."
        )
    blockers = [board.get(tx, room_id, number) for number in new.after]
    if ended := next((task for task in blockers if task.state == "cancelled"), None):
        raise InputError(
            f"Task {ended.id} is {rules.describe_state(ended)}, so none can follow it."
        )
    to = _addressees(tx, me, new.to, operator)
    task_id = messages.insert(
        tx,
        me,
        "task",
        new.body or new.title,
        recipients=to or (names.EVERYONE,),
        subject=new.title if new.body else None,
        person=person,
    )
    waits_on = [task.id for task in blockers if task.state != "done"]
    tx.execute(
        """INSERT INTO tasks (id, room_id, state, author_id, created_at, changed_at, addressees,
                              after, title, paths)
           VALUES (:task, :room, :state, :author, :now, :now, :to, :after, :title, :paths)""",
        task=task_id,
        room=room_id,
        state="waiting" if waits_on else "open",
        author=me["id"],
        now=tx.now.wall,
        to=json.dumps(to),
        after=json.dumps(new.after),
        title=new.title,
        paths=json.dumps(new.paths),
    )
    for blocker in waits_on:
        sql = "INSERT INTO task_waits (task_id, blocker_id) VALUES (:task, :blocker)"
        tx.execute(sql, task=task_id, blocker=blocker)
    task = board.get(tx, room_id, task_id)
    if not waits_on:
        offers.offer(tx, task, me, to_actor=False)
    return task


def take(tx: Transaction, me: Row, task_id: int | None) -> Task | None:
    """Gives the caller this task or, with no id, the oldest open task that it may take."""
    task = _oldest_open(tx, me) if task_id is None else _task_to_move(tx, me, task_id, "take")
    if task is None:
        return None
    task = _move(tx, me, task, "taken", owner=me)
    handovers.mark_read(tx, me["id"], [task.id])
    if not me["is_operator"]:
        agents.set_status(tx, me, "working", task.title)
        agents.revise(tx, me)
    first = messages.load(tx, task.id)
    return dataclasses.replace(task, body=first.body if first.subject else None)


def finish(tx: Transaction, me: Row, task_id: int, note: str | None, *, person: bool) -> Finished:
    before = _task_to_move(tx, me, task_id, "done")
    owner = _agent(tx, me, before.owner) or (None if me["is_operator"] else me)
    task = _move(tx, me, before, "done", owner=owner, note=note)
    _report(tx, me, before, "done", note, person=person)
    for waiting in sorted(
        tx.column("DELETE FROM task_waits WHERE blocker_id = :task RETURNING task_id", task=task_id)
    ):
        if not (freed := board.get(tx, me["room_id"], waiting)).waits_on:
            offers.offer(tx, _move(tx, me, freed, "open"), me, to_actor=True)
    convergence.after_change(tx, me["room_id"], roster.everyone(tx, me["room_id"]), is_news=True)
    return Finished(task=task, next=_oldest_open(tx, me))


def drop(tx: Transaction, me: Row, task_id: int, note: str | None, *, person: bool) -> Task:
    before = _task_to_move(tx, me, task_id, "drop")
    task = _move(tx, me, before, "open", note=note)
    _report(tx, me, before, "dropped, and is open again", note, person=person)
    offers.offer(tx, task, _agent(tx, me, before.owner) or me, to_actor=False)
    return task


def cancel(tx: Transaction, me: Row, task_id: int, note: str | None, *, person: bool) -> Task:
    before = _task_to_move(tx, me, task_id, "cancel")
    task = _move(tx, me, before, "cancelled", owner=_agent(tx, me, before.owner), note=note)
    _report(tx, me, before, "cancelled", note, person=person)
    convergence.after_change(tx, me["room_id"], roster.everyone(tx, me["room_id"]), is_news=True)
    return task


def _addressees(tx: Transaction, me: Row, to: tuple[str, ...], operator: str) -> tuple[str, ...]:
    """Returns who may take a new task. Each name must be known, and each group have a member."""
    if not to or (address := names.address(to)).everyone:
        return ()
    named = [addressing.named(tx, me["room_id"], n, operator)["name"] for n in address.names]
    for group in address.groups:
        if not addressing.is_member(me, group):
            addressing.members(tx, me, group)  # raises if the group is empty
    return tuple(dict.fromkeys([*named, *map(str, address.groups)]))


def _task_to_move(tx: Transaction, me: Row, task_id: int, move: rules.Move) -> Task:
    """Returns the task, or raises if the rules do not let the caller make this move."""
    task = board.get(tx, me["room_id"], task_id)
    may_take, is_named = board.may_take(me, task.to), task.to == (me["name"],)
    actor = rules.Actor(me["name"], bool(me["is_operator"]), may_take, is_named)
    if refusal := rules.refusal(move, task, actor):
        raise InputError(refusal)
    return task


def _oldest_open(tx: Transaction, me: Row) -> Task | None:
    oldest = next(board.open_for(tx, me), None)
    return board.get(tx, me["room_id"], oldest["id"]) if oldest else None


def _move(
    tx: Transaction,
    me: Row,
    task: Task,
    state: TaskState,
    *,
    owner: Row | None = None,
    note: str | None = None,
) -> Task:
    tx.execute(
        """UPDATE tasks SET state = :state, finished = :finished, owner_id = :owner, note = :note,
                            offered_to = NULL, changed_at = :now WHERE id = :task""",
        state=state,
        finished=state in ("done", "cancelled"),
        owner=owner and owner["id"],
        note=note,
        now=tx.now.wall,
        task=task.id,
    )
    tx.execute("DELETE FROM task_waits WHERE task_id = :task", task=task.id)
    if task.state == "taken" and (former := _agent(tx, me, task.owner)):
        _update_former_owner(tx, former)
    return board.get(tx, me["room_id"], task.id)


def _update_former_owner(tx: Transaction, owner: Row) -> None:
    """Sets a working or blocked agent's status from the tasks that it still has."""
    agents.revise(tx, owner)
    title = tx.value(
        f"""SELECT title FROM tasks {tx.using("tasks_taken")}
           WHERE room_id = :room AND owner_id = :owner AND state = 'taken' ORDER BY id LIMIT 1""",
        room=owner["room_id"],
        owner=owner["id"],
    )
    if owner["status"] == "working" or (owner["status"] == "blocked" and title is None):
        agents.set_status(tx, owner, "idle" if title is None else "working", title)


def _report(
    tx: Transaction, me: Row, task: Task, what: str, note: str | None, *, person: bool
) -> None:
    """Tells a task's author and owner of a move, on its thread. `done` wakes the author."""
    others = {task.author, task.owner} - {me["name"], None}
    told = [agent for name in sorted(map(str, others)) if (agent := _agent(tx, me, name))]
    body = f"Task {task.id} {'is' if what == 'done' else 'was'} {what}: {note or task.title}"
    wakes = (task.author,) if what == "done" else ()
    filing.file_to(tx, me, told, Draft(None, body, thread=task.id, person=person, wakes=wakes))


def _agent(tx: Transaction, me: Row, name: str | None) -> Row | None:
    return agents.find(tx, me["room_id"], name) if name else None
