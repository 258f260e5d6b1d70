"""Implements `interfaces.Tasks` on the store."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.rules import files
from morse_core.rules.paging import weight
from morse_core.rules.tasks import checked_note
from morse_core.service.direct.session import MemberSession
from morse_core.service.interfaces import Tasks
from morse_core.store.work import tasks
from morse_core.types.code import Code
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

    async def finish(self, task_id: int, note: str | None, work: Code | None = None) -> Finished:
        return await self._move(partial(tasks.finish, work=work), task_id, note)

    async def drop(self, task_id: int, note: str | None) -> Task:
        return await self._move(tasks.drop, task_id, note)

    async def cancel(self, task_id: int, note: str | None) -> Task:
        return await self._move(tasks.cancel, task_id, note)

    async def reopen(
        self, task_id: int, note: str, *, commit: str | None = None, by_morse: bool = False
    ) -> Task:
        if not limits.checked_str("note", note).strip():
            raise InputError("The note is empty. Say what is to be changed.")
        task_id, note = _checked_id(task_id), limits.checked_body(note)
        person = self._session.typed and not by_morse
        return await self._session.transact(
            lambda tx, me: tasks.reopen(tx, me, task_id, note, person=person, commit=commit)
        )

    async def assign(self, task_id: int, to: Sequence[str], work: Code | None) -> Task:
        names.address(to)  # refuses an empty list, which would otherwise mean any agent
        task_id, operator, person = (
            _checked_id(task_id),
            self._session.settings.operator,
            self._session.typed,
        )
        return await self._session.transact(
            lambda tx, me: tasks.assign(
                tx, me, task_id, tuple(to), work, operator=operator, person=person
            )
        )

    async def _move(self, move: Callable[..., T], task_id: int, note: str | None) -> T:
        task_id, person = _checked_id(task_id), self._session.typed
        note = checked_note(note)
        return await self._session.transact(
            lambda tx, me: move(tx, me, task_id, note, person=person)
        )


def _checked_id(task_id: int) -> int:
    return int(limits.checked_number("A task's id", task_id, limits.LARGEST_ID))
