"""Decides who may move a task, and from which state.

waiting --what it waits on is done--> open --take--> taken --done--> done
                                       ^--drop, assign---+               |
                                       ^-------------reopen--------------+
any of the first three --cancel--> cancelled
"""

from typing import Literal, NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.types.code import Code
from morse_core.types.tasks import Task

Move = Literal["take", "done", "drop", "cancel", "reopen", "assign"]

KEPT_NOTE_CHARS = 3000
"""How much of a reopening's note the task keeps. The mail that tells of it has all of it."""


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


def checked_note(note: str | None) -> str | None:
    return limits.checked_text("note", note or "", limits.LINE_CHARS).strip() or None


def checked_code(code: Code, owner: str) -> Code:
    """Returns the code that an agent reports, if it is a commit's full id on the owner's branch."""
    if not names.is_commit_id(code.commit) or names.key(code.branch) != names.key(
        names.branch_of(owner)
    ):
        raise InputError(
            f"A task's code must be the full id of a commit on {names.branch_of(owner)}."
        )
    return code


def _why_not(move: Move, task: Task, actor: Actor) -> str | None:
    if move == "reopen":
        return (
            _why_not_author("reopen", task, actor)
            if task.state == "done"
            else "Only a done task can be reopened."
        )
    if task.state in ("done", "cancelled"):
        remedy = "Reopen it, or add a new one." if task.state == "done" else "Add a new one."
        return f"A finished task does not change. {remedy}"
    if move in ("cancel", "assign"):
        return _why_not_author(move, task, actor)
    check = {
        "take": _why_not_take,
        "done": _why_not_finish,
        "drop": _why_not_drop,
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


def _why_not_author(move: str, task: Task, actor: Actor) -> str | None:
    may = actor.is_person or task.author == actor.name
    return None if may else f"Only its author, {task.author}, or a person can {move} it."


def _owns(actor: Actor, task: Task) -> bool:
    return task.state == "taken" and task.owner == actor.name
