"""`Mailbox`, through which a Python program reaches one room."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Self

from morse_core import service
from morse_core.api.handover import Unconfirmed
from morse_core.api.member import Member
from morse_core.errors import InputError
from morse_core.service.interfaces import MemberOperations, Queries
from morse_core.system.clock import Clock, system_clock
from morse_core.types.agents import Agent, Profile
from morse_core.types.code import Changes, Review
from morse_core.types.log import Filter, latest
from morse_core.types.mail import Counters, Message
from morse_core.types.overview import Digest, Overview
from morse_core.types.tasks import FileUse, Task
from morse_core.work import findings, reviewing
from morse_core.work.project import Project


class Mailbox:
    """One room, opened with `async with Mailbox() as mailbox`.

    Its own methods only look, and move no receipt; `join` and `acting_as` give a `Member` that can
    write. `room`, and `path` or a server's `url` and `token`, default to what the commands would
    use, as read from `environ`.
    `folder` stands for the current folder, from which the repository and the worktree are found.
    """

    def __init__(
        self,
        room: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        environ: Mapping[str, str] | None = None,
        clock: Clock = system_clock,
        url: str | None = None,
        token: str | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        here = None if folder is None else Path(folder)
        self._room = service.connect(
            room, path=path, environ=environ, clock=clock, url=url, token=token, folder=here
        )
        self._project = Project(self._room, here)
        self._name: str | None = None
        self._unconfirmed: dict[MemberOperations, Unconfirmed] = {}

    @property
    def room(self) -> str:
        """The room's name. After the first call, it has any suffix that a namesake forced."""
        known = (operations.standing.room for operations in self._unconfirmed)
        return next(filter(None, known), self._name or self._room.given_name)

    @property
    def path(self) -> Path:
        """The store's file."""
        return self._room.path

    async def __aenter__(self) -> Self:
        await self._room.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        succeeded = error is None or (isinstance(error, SystemExit) and not error.code)
        await (self.close() if succeeded else self._room.close())

    async def close(self) -> None:
        """Makes every read final, and takes the members that joined offline."""
        for unconfirmed in self._unconfirmed.values():
            unconfirmed.confirm()
        await self._room.close()

    async def join(
        self,
        name: str,
        *,
        role: str | None = None,
        description: str | None = None,
        skills: str | Iterable[str] | None = None,
        harness: str | None = None,
    ) -> Member:
        """Joins as an agent, and holds the name until `leave` or `close`."""
        profile = Profile.checked(role, description, skills, harness)
        operations = await self._room.join(name, profile)
        self._unconfirmed = {p: u for p, u in self._unconfirmed.items() if not p.is_closed}
        return self._member(operations)

    def acting_as(self, name: str | None = None) -> Member:
        """Speaks for a name without holding it, as a command does. By default, the operator's."""
        return self._member(self._room.act_as(name))

    async def roster(self) -> list[Agent]:
        """Returns everyone who has joined the room."""
        return await (await self._fresh_queries()).roster()

    async def overview(self) -> Overview:
        """Returns how the room stands, and what needs a person in any room."""
        return await (await self._fresh_queries()).overview()

    async def digest(self, *, within: float | None = None) -> Digest:
        """Sums up the last `within` seconds; by default, the time since the person left off."""
        return await (await self._fresh_queries()).digest(within)

    async def history(
        self,
        *,
        limit: int = 20,
        query: str | None = None,
        sender: str | None = None,
        within: float | None = None,
    ) -> list[Message]:
        """Returns the latest messages, oldest first.

        With a `query`, they hold all of its words. `within` keeps to the last so many seconds.
        """
        chosen, span = Filter(query=query, sender=sender, within=within), latest(limit)
        return await (await self._queries()).messages(chosen, span)

    async def thread(self, thread_id: str) -> list[Message]:
        return await (await self._queries()).thread(thread_id)

    async def message(self, message_id: int) -> Message:
        return await (await self._queries()).message(message_id)

    async def tasks(
        self, *, finished: bool = False, after: int = 0, limit: int = 100
    ) -> list[Task]:
        """Returns the unfinished tasks whose ids follow `after`; with `finished`, all such."""
        return await (await self._fresh_queries()).tasks(
            finished=finished, after=after, limit=limit
        )

    async def files(self, *paths: str) -> list[FileUse]:
        """Returns who holds or has edited these paths of the repository; by default, any file."""
        return await (await self._fresh_queries()).files(paths or None)

    async def changes(self) -> list[Changes]:
        """Returns what each agent's worktree has changed, and what would conflict. It asks git.

        If git cannot read a worktree, it raises an `InputError` that names it.
        """
        found = await findings.measure_all(self._project, record=not self._room.settings.agent)
        if found.failures:
            raise InputError(" ".join(found.failures.values()))
        return found.changes

    async def diff(self, target: int | str) -> Review:
        """Returns the patch that landing a task would bring, or all that an agent has changed."""
        if isinstance(target, int):
            return await reviewing.of_task(self._project, target)
        return await reviewing.of_agent(self._project, target)

    async def counters(self) -> Counters:
        return await (await self._queries()).counters()

    def _member(self, operations: MemberOperations) -> Member:
        unconfirmed = self._unconfirmed.setdefault(operations, Unconfirmed())
        return Member(operations, self._room.settings, unconfirmed, self._project)

    async def _queries(self) -> Queries:
        self._name = self._name or await self._room.name()
        return self._room.queries

    async def _fresh_queries(self) -> Queries:
        """Returns the queries, once the room knows of any merge that was made by hand."""
        queries = await self._queries()
        await findings.refresh(self._project)
        return queries
