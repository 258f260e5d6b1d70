"""Decides who may move a task, and from which state.

waiting --what it waits on is done--> open --take--> taken --done--> done
                                       ^---------drop----+
any of the first three --cancel--> cancelled
"""

from typing import Literal, NamedTuple

from morse_core.types.tasks import Task

Move = Literal["take", "done", "drop", "cancel"]


class Actor(NamedTuple):
    """Whoever tries to move a task."""

    name: str
    is_person: bool
    may_take: bool
    is_only_addressee: bool


def refusal(move: Move, task: Task, actor: Actor) -> str | None:
    """Returns why the move is not allowed, with the task's state and owner, or `None`."""
    why = _why_not(move, task, actor)
    return why and f"Task {task.id} is {describe_state(task)}. {why}"


def describe_state(task: Task) -> str:
    if task.state == "waiting":
        return f"waiting on {', '.join(map(str, task.waits_on))}"
    if task.state == "open":
        return "open" + (f" to {', '.join(task.to)}" if task.to else "") + ", with no owner"
    owner = f" by {task.owner}" if task.state == "taken" else f" (owner: {task.owner})"
    return task.state + (owner if task.owner else "")


def _why_not(move: Move, task: Task, actor: Actor) -> str | None:
    if task.state in ("done", "cancelled"):
        return "A finished task does not change. Add a new one."
    check = {
        "take": _why_not_take,
        "done": _why_not_finish,
        "drop": _why_not_drop,
        "cancel": _why_not_cancel,
    }[move]
    return check(task, actor)


def _why_not_take(task: Task, actor: Actor) -> str | None:
    if task.state == "open":
        return None if actor.may_take else "You are not among those who may take it."
    return "It is yours already." if _owns(actor, task) else "Only an open task can be taken."


def _why_not_finish(task: Task, actor: Actor) -> str | None:
    if actor.is_person or _owns(actor, task):
        return None
    if task.state == "taken":
        return "Only its owner or a person can finish it."
    if task.state == "open":
        return None if actor.is_only_addressee else "Take it first."
    return "It cannot be finished before those."


def _why_not_drop(task: Task, actor: Actor) -> str | None:
    if task.state != "taken":
        return "Only a taken task can be dropped."
    may = actor.is_person or _owns(actor, task)
    return None if may else "Only its owner or a person can drop it."


def _why_not_cancel(task: Task, actor: Actor) -> str | None:
    may = actor.is_person or task.author == actor.name
    return None if may else f"Only its author, {task.author}, or a person can cancel it."


def _owns(actor: Actor, task: Task) -> bool:
    return task.state == "taken" and task.owner == actor.name
