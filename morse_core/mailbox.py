"""The way in: one room of one store."""

import asyncio
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

from morse_core import doorbell, limits, names
from morse_core.clock import Clock, system_clock
from morse_core.errors import InputError, MorseError, StoreError
from morse_core.member import Member
from morse_core.model import Agent, Counters, Message
from morse_core.place import locate
from morse_core.seat import Seat
from morse_core.settings import Profile, Settings
from morse_core.store import agents, books, log, messages, rooms, roster, sessions
from morse_core.store.database import Database
from morse_core.store.sessions import SessionKind
from morse_core.store.transaction import Transaction

_SWEEP_PATIENCE_SECONDS = 0.1

T = TypeVar("T")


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
        self.settings = Settings(environ)
        self.place = locate(self.settings.room if room is None else room)
        self.database = Database(Path(path) if path else self.settings.store, clock)
        self.room = self.place.name
        """The room's name. After the first call, a repository's namesake has its suffix."""
        self._seats: list[Seat] = []
        self._mending: asyncio.Task[None] | None = None

    @property
    def path(self) -> Path:
        return self.database.path

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await self._close(cleanly=not isinstance(error, Exception))

    async def close(self) -> None:
        """Makes every read final, and takes the members that joined offline."""
        await self._close(cleanly=True)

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
        seat = self.seat(name, "holder", Profile.checked(role, description, skills, harness))
        try:
            await seat.check_in()
        except BaseException:
            self._seats.remove(seat)
            await seat.close()
            raise
        self._mending = self._mending or asyncio.create_task(self._mend())
        return Member(seat)

    def acting_as(self, name: str | None = None) -> Member:
        """Speaks for a name without holding it, as a command does. By default, the operator's."""
        name = self.settings.operator if name is None or self.settings.is_operator(name) else name
        is_own = names.key(name) == names.key(self.settings.agent or "")
        return Member(self.seat(name, "command", self.settings.profile if is_own else Profile()))

    async def roster(self) -> list[Agent]:
        await self.sweep()
        return await self.look(roster.everyone)

    async def history(self, *, limit: int = 20, query: str | None = None) -> list[Message]:
        """The latest messages, oldest first. With a `query`, those that hold all of its words."""
        span = log.Span(int(limits.checked_number("limit", limit, limits.HISTORY)))
        chosen = log.Filter(query=query)
        return await self.look(lambda tx, room: log.load(tx, log.ids(tx, room, chosen, span)))

    async def thread(self, thread_id: str) -> list[Message]:
        return await self.look(lambda tx, room: log.load(tx, log.thread(tx, room, thread_id)))

    async def message(self, message_id: int) -> Message:
        limits.checked_number("The message id", message_id, limits.LARGEST_ID)

        def find(tx: Transaction, room_id: int) -> Message:
            messages.thread_of(tx, room_id, message_id)
            return messages.load(tx, message_id)

        return await self.look(find)

    async def counters(self) -> Counters:
        return await self.look(books.counters)

    # The rest is for morse's own front ends, and is not part of the public API.

    def seat(self, name: str, kind: SessionKind, profile: Profile) -> Seat:
        name = self._holdable(name) if kind == "holder" else names.agent_name(name)
        self._seats.append(Seat(self, name, kind, profile))
        return self._seats[-1]

    async def look(self, work: Callable[[Transaction, int], T], patience: float | None = None) -> T:
        """Runs `work` with the room's id, without making the room or joining it."""

        def in_room(tx: Transaction) -> tuple[str, T]:
            room = rooms.find(tx, self.place)
            return room.name, work(tx, room.id)

        self.room, result = await self.database.run(in_room, patience=patience)
        return result

    async def rest_of(self, thread_id: str, message_id: int, offset: int) -> Message:
        """A message with the first `offset` characters of its body left out."""
        message = await self.message(message_id)
        if names.thread_number(thread_id) != names.thread_number(message.thread_id):
            raise InputError(f"Message {message_id} is on thread {message.thread_id}. Give that.")
        limits.checked_number("offset", offset, len(message.body))
        return dataclasses.replace(message, body=message.body[offset:])

    async def show_life(self, name: str) -> None:
        """A look counts as a shell agent's latest command. It joins nobody, as a slip would."""
        with suppress(StoreError):  # a store that cannot be written may still be read
            agent = await self.look(lambda tx, room_id: agents.find(tx, room_id, name))
            if agent and agent["joined"] and not agent["is_operator"]:
                await self.acting_as(name).register()

    async def check_name_is_free(self, name: str) -> None:
        """Raises as `join` would. It also makes the room, so that `room` is final."""
        name = self._holdable(name)

        def check(tx: Transaction) -> str:
            room = rooms.enter(tx, self.place)
            if agent := agents.find(tx, room.id, name):
                sessions.check_name_is_free(tx, agent)
            return room.name

        self.room = await self.database.run(check)

    async def sweep(self) -> None:
        """Logs the deaths that nobody has noticed. A locked or full store is still worth a look."""
        with suppress(StoreError):
            await self.look(sessions.sweep, _SWEEP_PATIENCE_SECONDS)

    def _holdable(self, name: str) -> str:
        if self.settings.is_operator(name):
            raise sessions.persons_name(names.agent_name(name))
        return names.agent_name(name)

    async def _mend(self) -> None:
        while True:
            await asyncio.sleep(doorbell.POLL_SECONDS)
            for seat in self._seats:
                with suppress(MorseError):  # the member's next call will report it
                    await seat.mend()

    async def _close(self, *, cleanly: bool) -> None:
        if self._mending:
            self._mending.cancel()
        try:
            while self._seats:
                await self._seats.pop().close(cleanly=cleanly)
        finally:
            await self.database.close()
