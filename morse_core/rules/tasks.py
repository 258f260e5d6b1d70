"""Decides who may move a task, and from which state.

waiting --what it waits on is done--> open --take--> taken --done--> done
                                       ^--drop, assign---+               |
                                       ^-------------reopen--------------+
any of the first three --cancel--> cancelled
"""

from typing import Literal, NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.rules.paging import weight
from morse_core.types.code import Code
from morse_core.types.tasks import Task

Move = Literal["take", "done", "drop", "cancel", "reopen", "assign"]

_KEPT_NOTE_WEIGHT = 3000
"""No more than the heaviest one-line note, so that a result with two tasks is never cut."""
_REST_OF_NOTE = "… (the task's thread has the rest)"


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


def is_in_hand(task: Task, name: str) -> bool:
    """Returns whether the agent has taken the task, and has yet to finish it."""
    return task.state == "taken" and names.key(task.owner or "") == names.key(name)


def is_only_addressee(task: Task, name: str) -> bool:
    """Returns whether the task is for this name alone, which may then finish it untaken."""
    return list(map(names.key, task.to)) == [names.key(name)]


def describe_state(task: Task) -> str:
    if task.state == "waiting":
        return f"waiting on {', '.join(map(str, task.waits_on))}"
    if task.state == "open":
        return "open" + (f" to {', '.join(task.to)}" if task.to else "") + ", with no owner"
    owner = f" by {task.owner}" if task.state == "taken" else f" (owner: {task.owner})"
    return task.state + (owner if task.owner else "")


def checked_note(note: str | None) -> str | None:
    return limits.checked_text("note", note or "", limits.LINE_CHARS).strip() or None


def kept_note(note: str) -> str:
    """Returns as much of a reopening's note as the task keeps. The mail has all of it."""
    if weight(note) <= _KEPT_NOTE_WEIGHT:
        return note
    return start_of(note, _KEPT_NOTE_WEIGHT - weight(_REST_OF_NOTE)) + _REST_OF_NOTE


def start_of(text: str, most: int) -> str:
    """Returns the start of a text that takes at most so many bytes of a result."""
    text = text[: max(0, most)]
    while text and (cost := weight(text)) > most:
        text = text[: len(text) * most // cost]
    return text


def checked_code(code: Code, owner: str) -> Code:
    """Returns the code that an agent reports, if it is a commit's full id on the owner's branch."""
    is_own_branch = names.key(code.branch) == names.key(names.branch_of(owner))
    if not (names.is_commit_id(code.commit) and is_own_branch):
        raise InputError(
            f"A task's code must be the full id of a commit on {names.branch_of(owner)}."
        )
    return code


def _why_not(move: Move, task: Task, actor: Actor) -> str | None:
    if move == "reopen":
        is_done = task.state == "done"
        return (
            _why_not_author(move, task, actor) if is_done else "Only a done task can be reopened."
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
    return None if may else f"Only its author ({task.author}) or a person can {move} it."


def _owns(actor: Actor, task: Task) -> bool:
    return is_in_hand(task, actor.name)


def where_code_is(before: Task, done: Task) -> str:
    """Returns the line that tells a task's author where its code is, and who merges it."""
    if done.commit in (None, before.commit):
        return ""
    line = f"\nIt is committed on {done.branch}. The operator reviews and lands it."
    if before.commit:
        line += (
            " It had been sent back. If a task built on its earlier commit, that needs no redoing, "
            "since landing merges both."
        )
    return line
