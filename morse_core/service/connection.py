"""One process's connection to one room, and the seats that it keeps there.

`Mailbox` is its public face. What is here may change between releases.
"""

import asyncio
import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from morse_core import names
from morse_core.clock import Clock
from morse_core.errors import MorseError, StoreError
from morse_core.location import Location
from morse_core.service.session import Seat
from morse_core.settings import Profile, Settings, full_path
from morse_core.store import agents, rooms, sessions
from morse_core.store.sessions import SessionKind
from morse_core.store.sqlite import doorbell
from morse_core.store.sqlite.database import Database
from morse_core.store.transaction import Transaction

_SWEEP_PATIENCE_SECONDS = 0.1

T = TypeVar("T")


class Station:
    def __init__(
        self, settings: Settings, place: Location, path: str | os.PathLike[str] | None, clock: Clock
    ) -> None:
        self.settings, self.place, self.clock = settings, place, clock
        self.database = Database(full_path(os.fspath(path)) if path else settings.store, clock)
        self.room = place.name
        self.will_be_closed = False
        """By an `async with`, whose body may yet have its own clearing up to do."""
        self._seats: list[Seat] = []
        self._mending: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    def tie_to_the_loop(self) -> None:
        if self._closing is None and not self.will_be_closed:
            self._closing = asyncio.create_task(self._close_with_the_loop())

    async def hold(self, name: str, profile: Profile) -> Seat:
        """A seat that keeps every other process from the name."""
        seat = self.seat(self.settings.checked_agent(name), "holder", profile)
        try:
            await seat.check_in()
        except BaseException:
            await seat.close()
            raise
        self._mending = self._mending or asyncio.create_task(self._mend())
        return seat

    def borrow(self, name: str | None) -> Seat:
        """A command's seat. A name has just one, since each may come to hold a doorbell open."""
        settings = self.settings
        name = settings.operator if name is None else names.agent_name(name)
        name = settings.operator if settings.is_operator(name) else name
        key = names.key(name)
        for seat in self._seats:
            if seat.kind == "command" and names.key(seat.name) == key and not seat.is_closed:
                return seat
        is_own = key == names.key(settings.agent or "")
        return self.seat(name, "command", settings.profile if is_own else Profile())

    def seat(self, name: str, kind: SessionKind, profile: Profile) -> Seat:
        seat = Seat(self, names.agent_name(name), kind, profile)
        self._seats = [*(kept for kept in self._seats if not kept.is_closed), seat]
        return seat

    async def look(self, work: Callable[[Transaction, int], T], patience: float | None = None) -> T:
        """Runs `work` with the room's id, without making the room or joining it."""

        def in_room(tx: Transaction) -> tuple[str, T]:
            room = rooms.find(tx, self.place)
            return room.name, work(tx, room.id)

        self.tie_to_the_loop()
        self.room, result = await self.database.run(in_room, patience=patience)
        return result

    async def sweep(self) -> None:
        """Logs the deaths that nobody has noticed. A locked or full store is still worth a look."""
        with suppress(StoreError):
            await self.look(sessions.sweep, _SWEEP_PATIENCE_SECONDS)

    async def show_life(self, name: str) -> None:
        """A look counts as a shell agent's latest command. It joins nobody, as a slip would."""
        with suppress(StoreError):  # a store that cannot be written may still be read
            agent = await self.look(lambda tx, room_id: agents.find(tx, room_id, name))
            if agent and agent["joined"] and not agent["is_operator"]:
                await self.borrow(name).update(Profile())

    async def check_name_is_free(self, name: str) -> None:
        """Raises as `hold` would. It also makes the room, so that `room` is final."""
        name = self.settings.checked_agent(name)

        def check(tx: Transaction) -> str:
            room = rooms.enter(tx, self.place)
            if agent := agents.find(tx, room.id, name):
                sessions.check_name_is_free(tx, agent)
            return room.name

        self.room = await self.database.run(check)

    async def close(self, *, cleanly: bool) -> None:
        for task in filter(None, (self._mending, self._closing)):
            task.cancel()
        self._mending = self._closing = None
        self.will_be_closed = False
        try:
            while self._seats:
                await self._seats.pop().close(cleanly=cleanly)
        finally:
            await self.database.close()

    async def _close_with_the_loop(self) -> None:
        """`asyncio.run` ends by cancelling every task. No doorbell or query may outlive that."""
        try:
            await asyncio.sleep(math.inf)
        except asyncio.CancelledError:
            if self._closing is asyncio.current_task() and not self.will_be_closed:
                self._closing = None
                await self.close(cleanly=False)
            raise

    async def _mend(self) -> None:
        while True:
            await asyncio.sleep(doorbell.POLL_SECONDS)
            for seat in self._seats:
                with suppress(MorseError):  # the member's next call will report it
                    await seat.mend()
