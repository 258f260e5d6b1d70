"""Implements `interfaces.Tasks` on the store."""

from collections.abc import Callable
from typing import TypeVar

from morse_core import limits
from morse_core.errors import InputError
from morse_core.rules import files
from morse_core.rules.paging import weight
from morse_core.service.direct.session import MemberSession
from morse_core.service.interfaces import Tasks
from morse_core.store.work import tasks
from morse_core.types.tasks import Finished, NewTask, Task

T = TypeVar("T")


class DirectTasks(Tasks):
    def __init__(self, session: MemberSession) -> None:
        self._session = session

    async def add(self, new: NewTask) -> Task:
        title = limits.checked_text("title", new.title, limits.LINE_CHARS).strip()
        if not title:
            raise InputError("The title is empty. Say what is to be done.")
        limits.checked_number("The number of ids in after", len(new.after), limits.TASK_BLOCKERS)
        limits.checked_number("The number of paths", len(new.paths), limits.TASK_PATHS)
        has_body = limits.checked_str("body", new.body or "").strip()
        new = new._replace(
            title=title,
            body=limits.checked_body(new.body or "") if has_body else None,
            after=tuple(sorted(set(map(_checked_id, new.after)))),
            paths=tuple(filter(None, map(files.checked_pattern, new.paths))),
        )
        size = sum(map(weight, new.paths))
        limits.checked_number("The size of the paths in bytes", size, limits.TASK_PATH_BYTES)
        operator, person = self._session.settings.operator, self._session.typed
        return await self._session.transact(
            lambda tx, me: tasks.add(tx, me, new, operator=operator, person=person)
        )

    async def take(self, task_id: int | None) -> Task | None:
        wanted = None if task_id is None else _checked_id(task_id)
        return await self._session.transact(lambda tx, me: tasks.take(tx, me, wanted))

    async def finish(self, task_id: int, note: str | None) -> Finished:
        return await self._move(tasks.finish, task_id, note)

    async def drop(self, task_id: int, note: str | None) -> Task:
        return await self._move(tasks.drop, task_id, note)

    async def cancel(self, task_id: int, note: str | None) -> Task:
        return await self._move(tasks.cancel, task_id, note)

    async def _move(self, move: Callable[..., T], task_id: int, note: str | None) -> T:
        task_id, person = _checked_id(task_id), self._session.typed
        note = limits.checked_text("note", note or "", limits.LINE_CHARS).strip() or None
        return await self._session.transact(
            lambda tx, me: move(tx, me, task_id, note, person=person)
        )


def _checked_id(task_id: int) -> int:
    return int(limits.checked_number("A task's id", task_id, limits.LARGEST_ID))
