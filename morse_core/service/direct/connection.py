"""Holds what one process's sessions in one room share: the database, a doorbell and a slow poll."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, TypeVar

from morse_core.config.location import Location
from morse_core.errors import LockedError, NameTakenError, StoreError
from morse_core.store import rooms
from morse_core.store.engines.bell import POLL_SECONDS, Bell
from morse_core.store.engines.chores import Chore
from morse_core.store.engines.interface import Engine
from morse_core.store.members import sessions
from morse_core.store.transaction import Transaction

BRIEF_PATIENCE_SECONDS = 0.1
"""How long a write that is only a side effect of a query may wait for the lock."""

T = TypeVar("T")


class OpenSession(Protocol):
    """What a connection and a server need of a `session.Session`."""

    @property
    def is_recorded(self) -> bool:
        """Whether the session may have a row in the store."""

    def expire(self) -> None:
        """Ends the session's parks as if their time were up."""

    async def restore(self) -> None:
        """Puts the session back in the store, which may have been replaced."""

    def shut(self) -> dict[str, list[int]]:
        """Refuses further calls. Returns the session's id, if any, with its kept handovers."""


class Connection:
    def __init__(self, location: Location, database: Engine, *, of_server: bool = False) -> None:
        self.location, self.database, self._of_server = location, database, of_server
        self.sessions: set[OpenSession] = set()
        self.will_be_closed = of_server
        """An `async with` or a server will close it, so it need not close with the event loop."""
        self.is_exiting = False
        self._bell: Bell | None = None
        self._unended: dict[str, list[int]] = {}
        self._ending = Chore(f"record who has left {location.name}")
        self._next_sweep = 0.0
        self._polling: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    @property
    def bell(self) -> Bell:
        """The doorbell, which is made on first use, since a command that only sends needs none."""
        if self._bell is None:
            self._bell = self.database.new_bell(of_server=self._of_server)
            self._polling = asyncio.create_task(self._keep_polling(self._bell))
        return self._bell

    async def run(
        self,
        work: Callable[[Transaction], T],
        patience: float | None = None,
        *,
        is_change: bool = False,
        likely_writes: bool = False,
    ) -> T:
        """Runs `work` in a transaction. `Engine.run` explains the arguments."""
        self.close_with_the_loop()
        room = self.location.name
        return await self.database.run(
            work, room=room, patience=patience, is_change=is_change, likely_writes=likely_writes
        )

    async def in_room(
        self,
        work: Callable[[Transaction, int], T],
        patience: float | None = None,
        *,
        is_change: bool = False,
    ) -> T:
        """Runs `work` with the room's id, without making the room or joining it."""
        return await self.run(
            lambda tx: work(tx, rooms.find(tx, self.location).id), patience, is_change=is_change
        )

    async def room_name(self) -> str:
        if not self.database.exists():  # asking is no reason to create a store
            return self.location.name
        return await self.run(lambda tx: rooms.find(tx, self.location).name)

    async def sweep(self) -> None:
        """Logs the deaths that nobody has noticed. On a locked or full store it does nothing."""
        with suppress(StoreError):
            await self.in_room(sessions.sweep, BRIEF_PATIENCE_SECONDS)

    def take_due_sweep(self) -> bool:
        """Returns whether to sweep now, which is at most once a poll for all the sessions."""
        if is_due := time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + POLL_SECONDS
        return is_due

    async def end(
        self, ending: Iterable[OpenSession], patience: float | None = None, *, how: str = "left"
    ) -> None:
        """Ends sessions. If the store cannot be written, their names are free all the same."""
        for session in list(ending):
            self.sessions.discard(session)
            self._unended |= session.shut()
        unended = dict(self._unended)

        def end_all(tx: Transaction) -> None:
            for session_id, kept in unended.items():
                sessions.end(tx, session_id, kept=kept, how=how)

        try:
            with self._ending.attempt():
                if unended and self.database.is_connected:
                    await self.database.run(end_all, room=self.location.name, patience=patience)
                self._unended = {t: kept for t, kept in self._unended.items() if t not in unended}
        finally:
            # The doorbell or the process would go on vouching for them. The poll tries again.
            for session_id in () if self.is_exiting else unended.keys() & self._unended.keys():
                self.database.mark_left(session_id)

    async def close(self, patience: float | None = None, *, how: str = "left") -> None:
        """Ends all the sessions, and closes the doorbell and the database."""
        for task in filter(None, (self._polling, self._closing)):
            task.cancel()
        bell = self._bell
        self._polling = self._closing = self._bell = None
        self.will_be_closed = False
        try:
            await self.end(self.sessions, patience, how=how)
        finally:
            if bell:
                bell.close()
            await self.database.close()

    def suspend(self) -> None:
        """Stops without ending the sessions, so that a stopping server's clients can come back."""
        if self._polling:
            self._polling.cancel()
        if self._bell:
            self._bell.beat()
            self._bell.close(remove=not self.sessions)
        while self.sessions:  # their rows stay, for the clients to take over
            self.sessions.pop().shut()

    def close_with_the_loop(self) -> None:
        """Arranges to close when the event loop ends, if nothing else has closed the connection.

        `asyncio.run` ends by cancelling every task, and no doorbell or query may outlive that.
        """
        if self._closing is None and not self.will_be_closed:
            self._closing = asyncio.create_task(self._close_when_cancelled())

    async def _close_when_cancelled(self) -> None:
        try:
            await asyncio.sleep(math.inf)
        except asyncio.CancelledError:
            if self._closing is asyncio.current_task() and not self.will_be_closed:
                self._closing = None
                await self.close()
            raise

    async def _keep_polling(self, bell: Bell) -> None:
        """Wakes the sessions whose ring was lost, and restores any that the store has lost."""
        restored, room = 0, self.location.name
        polling, restoring = Chore(f"poll {room}"), Chore(f"put the agents of {room} back")
        await asyncio.sleep(0.25)  # by when it is known whether there is a FIFO
        while True:
            idle: set[str] = set()
            with polling.attempt():
                bell.beat()
                if self._unended:
                    await self.end((), BRIEF_PATIENCE_SECONDS)
                if bell.waiting or bell.was_restored:
                    idle, bell.was_restored = await self._poll(bell), False
            bell.wake(bell.waiting - idle)
            with restoring.attempt():
                if restored != self.database.generation or not restored:
                    for session in list(self.sessions):
                        with suppress(NameTakenError):  # which its next call is told
                            await session.restore()
                    restored = self.database.generation
            await asyncio.sleep(bell.poll_seconds)

    async def _poll(self, bell: Bell) -> set[str]:
        """Sweeps the room if this process is to. Returns the sessions with nothing to do."""

        def poll(tx: Transaction, room_id: int) -> tuple[bool, set[str]]:
            if sweeps := sessions.is_sweeper(tx, room_id, bell.name):
                sessions.sweep(tx, room_id, bell.name)
            return sweeps, sessions.with_nothing_to_do(tx, bell.name)

        try:
            swept, idle = await self.in_room(poll, BRIEF_PATIENCE_SECONDS)
        except LockedError:
            return await self.run(lambda tx: sessions.with_nothing_to_do(tx, bell.name))
        if swept:
            self._next_sweep = time.monotonic() + POLL_SECONDS
        return idle
