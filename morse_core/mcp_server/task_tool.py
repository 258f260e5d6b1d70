"""`morse_task`: one tool for every action, since a model pays for each tool's definition."""

from typing import Any

from morse_core.api import shapes
from morse_core.api.member import Member
from morse_core.api.shapes import Shape
from morse_core.errors import InputError
from morse_core.mcp_server import fitting
from morse_core.mcp_server.schemas import TASK_ARGUMENTS
from morse_core.rules.paging import RESULT_PAGE, weight
from morse_core.rules.tasks import start_of
from morse_core.service.interfaces import Queries
from morse_core.text import one_line

PAGE = 50
_BODY_CHARS = 3000
_CONFLICTS_SPACE = 4000
_BUILDS_ON_SPACE = 8000


async def call(me: Member, queries: Queries, hints: list[str], action: str, **given: Any) -> Shape:
    """Runs one action of `morse_task` and returns its result. Any advice is added to `hints`."""
    action = _checked(action.strip().lower(), given)
    task_id = given.pop("id", None)
    if action == "list":
        return await _list(queries, hints, after=task_id or 0, finished=given.get("all", False))
    if action == "done":
        finished = await me.finish_task(task_id, **given)
        hints += [finished.task.advice] if finished.task.advice else []
        return shapes.finished(finished)
    if action == "take":
        return await _take(me, hints, task_id)
    if action == "add":
        return {"task": shapes.task(await me.add_task(**given))}
    if action == "reopen":
        return {"task": shapes.task(await me.reopen_task(task_id, **given))}
    if action == "assign":
        return {"task": shapes.task(await me.assign_task(task_id, **given))}
    move = me.drop_task if action == "drop" else me.cancel_task
    return {"task": shapes.task(await move(task_id, **given))}


async def _list(queries: Queries, hints: list[str], *, after: int, finished: bool) -> Shape:
    found = await queries.tasks(finished=finished, after=after, limit=PAGE + 1)
    shown = fitting.first_that_fit(map(shapes.task, found[:PAGE]), RESULT_PAGE)
    if len(shown) < len(found):
        hints.append(f"For the next page, list with id={shown[-1]['id']}.")
    return {"tasks": shown}


async def _take(me: Member, hints: list[str], task_id: int | None) -> Shape:
    task = await me.take_task(task_id)
    if task is None:
        hints.append("None is open to you. One that opens comes as mail, so don't poll.")
        return {"task": None}
    result = shapes.taken(task)
    hints += [task.advice] if task.advice else []
    if task.conflicts:
        result["conflicts"] = fitting.first_that_fit(result["conflicts"], _CONFLICTS_SPACE)
        if more := len(task.conflicts) - len(result["conflicts"]):
            hints.append(f"{more:,} more files conflict. done names any that still have markers.")
    if unlisted := len(task.builds_on) - len(result.get("builds_on", ())):
        hints.append(f"It also builds on the code of {unlisted:,} more tasks.")
    if fitting.size(result.get("builds_on")) > _BUILDS_ON_SPACE:
        for before in result["builds_on"]:
            before.pop("note", None)
    if body := result["task"].pop("body", None):
        space = RESULT_PAGE - fitting.size(result) - weight(" ".join(hints))
        result["task"]["body"] = start_of(body[:_BODY_CHARS], space)
        if result["task"]["body"] != body:
            hints.append(f'The body is cut. Read it with morse_thread("{task.thread_id}").')
    return result


def _checked(action: str, given: dict[str, Any]) -> str:
    """Returns the action, having checked that it exists and was given the arguments it takes."""
    if action not in TASK_ARGUMENTS:
        actions = ", ".join(TASK_ARGUMENTS)
        raise InputError(f"'{one_line(action, 40)}' is not an action. Use one of: {actions}.")
    takes = TASK_ARGUMENTS[action]
    usage = f"{action} takes {', '.join(takes)}."
    if missing := [name for name in takes if not name.endswith("?") and name not in given]:
        raise InputError(f"Missing argument '{missing[0]}'. {usage}")
    if unused := [name for name in given if name not in takes and f"{name}?" not in takes]:
        raise InputError(f"'{unused[0]}' would be ignored, so nothing was done. {usage}")
    return action
