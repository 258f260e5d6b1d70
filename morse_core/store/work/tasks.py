"""Adds tasks and moves them. Each move is one transaction, so a task has one owner."""

import dataclasses
import json

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.rules import tasks as rules
from morse_core.store.mail import addressing, filing, handovers, messages
from morse_core.store.members import agents
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board, code, offers
from morse_core.types.code import Code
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
        """INSERT INTO tasks (id, room_id, state, author_id, created_at, changed_at,
                              changed_steady, addressees, after, title, paths)
           VALUES (:task, :room, :state, :author, :now, :now, :steady, :to, :after, :title,
                   :paths)""",
        task=task_id,
        room=room_id,
        state="waiting" if waits_on else "open",
        author=me["id"],
        now=tx.now.wall,
        steady=tx.now.steady,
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
        offers.offer(tx, [task.id], me, to_actor=False)
    return task


def take(tx: Transaction, me: Row, task_id: int | None) -> Task | None:
    """Gives the caller this task or, with no id, the oldest open task that it may take."""
    task = _oldest_open(tx, me) if task_id is None else _task_to_move(tx, me, task_id, "take")
    if task is None:
        return None
    task, note = _move(tx, me, task, "taken", owner=me), task.note
    has_body, has_note = _already_has(tx, me, task.id)
    handovers.mark_read(tx, me["id"], [task.id])
    if not me["is_operator"]:
        agents.set_status(tx, agents.update(tx, me, reminded=False), "working", task.title)
        agents.revise(tx, me)
    task = board.in_full(tx, me["room_id"], task.id)
    return dataclasses.replace(
        task, body=None if has_body else task.body, note=None if has_note else note
    )


def _already_has(tx: Transaction, me: Row, task_id: int) -> tuple[bool, bool]:
    """Returns whether a woken agent's conversation has the task's text, and its latest note."""
    if not me["observed"]:
        return False, False
    latest = tx.value("SELECT max(id) FROM messages WHERE parent = :task", task=task_id)
    sql = """SELECT 1 FROM deliveries WHERE message_id = :message AND agent_id = :agent
             AND (read_at >= :since
                  OR (inlined AND :since <= (SELECT at FROM messages WHERE id = :message)))"""
    body, note = (
        tx.row(sql, message=number, agent=me["id"], since=me["briefed_at"])
        for number in (task_id, latest or 0)
    )
    return bool(body), bool(note)


def finish(
    tx: Transaction,
    me: Row,
    task_id: int,
    note: str | None,
    *,
    person: bool,
    work: Code | None = None,
) -> Finished:
    before = _task_to_move(tx, me, task_id, "done")
    if work and not me["is_operator"]:
        code.attach(tx, task_id, rules.checked_code(work, me["name"]))
    owner = _agent(tx, me, before.owner) or (None if me["is_operator"] else me)
    task = _move(tx, me, before, "done", owner=owner, note=note)
    _report(tx, me, before, "done", note, person=person, then=rules.where_code_is(before, task))
    _open_followers(tx, me, task_id)
    convergence.after_change(tx, me["room_id"], is_news=True)
    return Finished(task=task, next=_oldest_open(tx, me))


def drop(tx: Transaction, me: Row, task_id: int, note: str | None, *, person: bool) -> Task:
    before = _task_to_move(tx, me, task_id, "drop")
    task = _move(tx, me, before, "open", note=note)
    _report(tx, me, before, "dropped, and is open again", note, person=person)
    offers.offer(tx, [task.id], _agent(tx, me, before.owner) or me, to_actor=False)
    return task


def cancel(tx: Transaction, me: Row, task_id: int, note: str | None, *, person: bool) -> Task:
    before = _task_to_move(tx, me, task_id, "cancel")
    task = _move(tx, me, before, "cancelled", owner=_agent(tx, me, before.owner), note=note)
    _report(tx, me, before, "cancelled", note, person=person)
    convergence.after_change(tx, me["room_id"], is_news=True)
    return task


def reopen(
    tx: Transaction, me: Row, task_id: int, note: str, *, person: bool, commit: str | None
) -> Task:
    """Opens a done task again for its last owner. With `commit`, only if it still has that one."""
    before = _task_to_move(tx, me, task_id, "reopen")
    if commit not in (None, before.commit):
        raise InputError(f"Task {task_id} has been finished again since. Review it again.")
    owner = _agent(tx, me, before.owner)
    if owner:
        _address(tx, task_id, (owner["name"],))
    task = _move(tx, me, before, "open", note=rules.kept_note(note))
    _hold_followers(tx, me, task_id)
    told = [owner] if owner and owner["id"] != me["id"] else []
    body = f"Task {task_id} is sent back to you, so take it again: {task.title}\n\n{note}"
    wakes = tuple(agent["name"] for agent in told)
    filing.file_to(tx, me, told, Draft(None, body, thread=task_id, person=person, wakes=wakes))
    if owner:
        tx.execute(
            "UPDATE tasks SET offered_to = :owner WHERE id = :task", owner=owner["id"], task=task_id
        )
    else:
        offers.offer(tx, [task.id], me, to_actor=False)
    return task


def assign(
    tx: Transaction,
    me: Row,
    task_id: int,
    to: tuple[str, ...],
    work: Code | None,
    *,
    operator: str,
    person: bool,
) -> Task:
    """Changes who may take a task. A taken task opens again, with its owner's committed `work`."""
    before = _task_to_move(tx, me, task_id, "assign")
    addressees = _addressees(tx, me, to, operator)
    _address(tx, task_id, addressees)
    if before.state == "waiting" or (before.owner and addressees == (before.owner,)):
        return board.get(tx, me["room_id"], task_id)
    # A branch that is still at another task's commit holds no work on this task.
    others = {other.commit for other in code.of_tasks(tx, me["room_id"])} if work else ()
    if work and before.owner and work.commit not in others:
        code.attach(tx, task_id, rules.checked_code(work, before.owner))
    task = _move(tx, me, before, "open", note=before.note)
    former = _agent(tx, me, before.owner)
    if former and former["id"] != me["id"]:
        takers = ", ".join(addressees) or "any agent"
        body = f"Task {task_id} is now for {takers}. Stop work on it: {task.title}"
        filing.file_to(tx, me, [former], Draft(None, body, thread=task_id, person=person))
    offers.offer(tx, [task.id], former or me, to_actor=False)
    return task


def _address(tx: Transaction, task_id: int, to: tuple[str, ...]) -> None:
    tx.execute(
        "UPDATE tasks SET addressees = :to WHERE id = :task", to=json.dumps(to), task=task_id
    )


def _open_followers(tx: Transaction, me: Row, task_id: int) -> None:
    """Opens and offers the tasks that waited only on this task."""
    sql = "DELETE FROM task_waits WHERE blocker_id = :task RETURNING task_id"
    if followers := tx.column(sql, task=task_id):
        opened = tx.column(
            f"""UPDATE tasks SET state = 'open', changed_at = :now, changed_steady = :steady
                WHERE id {tx.among(":ids")}
                  AND NOT EXISTS (SELECT 1 FROM task_waits WHERE task_id = tasks.id)
                RETURNING id""",
            ids=tx.array(followers),
            now=tx.now.wall,
            steady=tx.now.steady,
        )
        if opened:
            offers.offer(tx, opened, me, to_actor=True)


def _hold_followers(tx: Transaction, me: Row, task_id: int) -> None:
    """Makes the untaken tasks that follow a reopened task wait for it again."""
    if followers := board.untaken_followers(tx, me["room_id"], task_id):
        chosen, ids = f"WHERE id {tx.among(':ids')}", tx.array(followers)
        tx.execute(f"UPDATE tasks SET state = 'waiting', offered_to = NULL {chosen}", ids=ids)
        sql = f"INSERT INTO task_waits (task_id, blocker_id) SELECT id, :task FROM tasks {chosen}"
        tx.execute(sql, task=task_id, ids=ids)


def _addressees(tx: Transaction, me: Row, to: tuple[str, ...], operator: str) -> tuple[str, ...]:
    """Returns who may take a task. Each name must be known, and each group have a member."""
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
    may_take, is_named = board.taker_test(task.to)(me), rules.is_only_addressee(task, me["name"])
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
                            offered_to = NULL, changed_at = :now, changed_steady = :steady
           WHERE id = :task""",
        state=state,
        finished=state in ("done", "cancelled"),
        owner=owner and owner["id"],
        note=note,
        now=tx.now.wall,
        steady=tx.now.steady,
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
    tx: Transaction,
    me: Row,
    task: Task,
    what: str,
    note: str | None,
    *,
    person: bool,
    then: str = "",
) -> None:
    """Tells a task's author and owner of a move, on its thread. `done` wakes the author."""
    others = {task.author, task.owner} - {me["name"], None}
    told = [agent for name in sorted(map(str, others)) if (agent := _agent(tx, me, name))]
    body = f"Task {task.id} {'is' if what == 'done' else 'was'} {what}: {note or task.title}{then}"
    wakes = (task.author,) if what == "done" else ()
    filing.file_to(tx, me, told, Draft(None, body, thread=task.id, person=person, wakes=wakes))


def _agent(tx: Transaction, me: Row, name: str | None) -> Row | None:
    return agents.find(tx, me["room_id"], name) if name else None
