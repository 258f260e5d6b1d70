"""The way in: one room of one store."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Self

from morse_core import limits
from morse_core.clock import Clock, system_clock
from morse_core.location import locate
from morse_core.member import Member
from morse_core.model import Agent, Counters, Message
from morse_core.service.connection import Station
from morse_core.settings import Profile, Settings
from morse_core.store import counters, log, messages, roster
from morse_core.store.transaction import Transaction
from morse_core.values import Filter, latest


class Mailbox:
    """Use it as `async with Mailbox() as mailbox`. Its own methods only look: no receipt moves.

    `room` and `path` default to what the commands would use, as read from `environ`.
    """

    def __init__(
        self,
        room: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        environ: Mapping[str, str] | None = None,
        clock: Clock = system_clock,
    ) -> None:
        settings = Settings(environ)
        place = locate(settings.room if room is None else room)
        self._station = Station(settings, place, path, clock)

    @property
    def room(self) -> str:
        """The room's name. After the first call, a repository's namesake has its suffix."""
        return self._station.room

    @property
    def path(self) -> Path:
        return self._station.database.path

    async def __aenter__(self) -> Self:
        self._station.will_be_closed = True
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        succeeded = error is None or (isinstance(error, SystemExit) and not error.code)
        await self._station.close(cleanly=succeeded)

    async def close(self) -> None:
        """Makes every read final, and takes the members that joined offline."""
        await self._station.close(cleanly=True)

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
        return Member(await self._station.hold(name, profile))

    def acting_as(self, name: str | None = None) -> Member:
        """Speaks for a name without holding it, as a command does. By default, the operator's."""
        return Member(self._station.borrow(name))

    async def roster(self) -> list[Agent]:
        await self._station.sweep()
        return await self._station.look(roster.everyone)

    async def history(self, *, limit: int = 20, query: str | None = None) -> list[Message]:
        """The latest messages, oldest first. With a `query`, those that hold all of its words."""
        chosen, span = Filter(query=query), latest(limit)
        return await self._station.look(lambda tx, room: log.read(tx, room, chosen, span))

    async def thread(self, thread_id: str) -> list[Message]:
        return await self._station.look(
            lambda tx, room: log.load(tx, log.thread(tx, room, thread_id))
        )

    async def message(self, message_id: int) -> Message:
        limits.checked_number("The message id", message_id, limits.LARGEST_ID)

        def find(tx: Transaction, room_id: int) -> Message:
            messages.thread_of(tx, room_id, message_id)
            return messages.load(tx, message_id)

        return await self._station.look(find)

    async def counters(self) -> Counters:
        return await self._station.look(counters.totals)


def station_of(mailbox: Mailbox) -> Station:
    """For morse's own modules, which need more than the public API."""
    return mailbox._station
