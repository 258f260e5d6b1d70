"""A member's tie to the store: its session and doorbell, and the reads it has yet to settle."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from morse_core.errors import InputError, MorseError
from morse_core.handover import FINAL_AFTER_SECONDS, Handover, TrackedHandover
from morse_core.model import Agent
from morse_core.settings import Profile
from morse_core.store import agents, callers, handovers, sessions
from morse_core.store.sessions import Session, SessionKind
from morse_core.store.sqlite import doorbell
from morse_core.store.sqlite.doorbell import Doorbell
from morse_core.store.transaction import Row, Transaction
from morse_core.values import HandoverKey

if TYPE_CHECKING:
    from morse_core.service.connection import Station

# Long enough for the call that made a read final to carry the news in its own commit.
_SETTLE_AFTER_SECONDS = 0.25

T = TypeVar("T")


class Seat:
    def __init__(self, station: "Station", name: str, kind: SessionKind, profile: Profile) -> None:
        self.station, self.name, self.kind, self.profile = station, name, kind, profile
        self.unread = 0
        self.roster: dict[str, Agent] | None = None
        """Set it to `{}`, and it follows the room's roster from each transaction on."""
        self._is_operator = station.settings.is_operator(name)
        self._bell: Doorbell | None = None
        self._numbers = itertools.count(1)
        self._arrived: dict[int, bool] = {}
        self._unproven: set[int] = set()
        self._settling: asyncio.Task[None] | None = None
        self._settle_at = math.inf
        self._revision = 0
        self._next_sweep = 0.0
        self._connection: int | None = None
        self.is_closed = False

    @property
    def bell(self) -> Doorbell:
        """Hung on first use: a command that only sends has no need of a session."""
        if self._bell is None:
            self._bell = Doorbell(self.station.database.bells)
        return self._bell

    async def run(self, work: Callable[[Transaction, Row], T], *, polling: bool = False) -> T:
        self._check_is_open()
        self.station.tie_to_the_loop()
        database, arrived, now = self.station.database, dict(self._arrived), time.monotonic()
        if self._bell or self.kind in ("holder", "dashboard"):
            await database.connect()
            self._check_is_open()  # nobody would end a session that began after the close
            self.bell.mend()
        bell = self._bell
        visit = callers.Caller(
            place=self.station.place,
            name=self.name,
            is_operator=self._is_operator,
            profile=self.profile,
            session=Session(self.kind, bell.token, bell.started) if bell else None,
            arrived=arrived,
            sweep=now >= self._next_sweep,
            revision=None if self.roster is None else self._revision,
            polling=polling,
        )
        result, glance = await database.run(lambda tx: callers.visit(tx, visit, work))
        for number in arrived:
            self._arrived.pop(number, None)
            self._unproven.discard(number)
        self._connection = database.connection_number or 0
        if visit.sweep:
            self._next_sweep = now + doorbell.POLL_SECONDS
        self.station.room, self.name, self.unread = glance.room, glance.name, glance.unread
        if self.roster is not None:
            self._revision = glance.revision
            self.roster.update((agent.name, agent) for agent in glance.changed)
        return result

    async def check_in(self) -> None:
        """Takes the seat if need be, settles earlier reads and glances round."""
        await self.run(lambda tx, me: None, polling=True)

    async def update(self, profile: Profile) -> None:
        self.profile = profile.over(self.profile)
        await self.run(lambda tx, me: agents.set_profile(tx, me, profile))

    async def mend(self) -> None:
        """For a holder between calls: takes its seat again if the store or the bell was removed."""
        if self.kind != "holder" or self.is_closed:
            return
        self.bell.mend()
        if self._connection != self.station.database.connection_number:
            await self.check_in()

    def handover(self, size: int | None) -> TrackedHandover:
        return TrackedHandover(next(self._numbers), size, self._report)

    @contextmanager
    def receiving(self, handover: Handover | None) -> Iterator[tuple[TrackedHandover, HandoverKey]]:
        """Wraps a call that can take mail."""
        own = handover or self.handover(None)
        if not (isinstance(own, TrackedHandover) and own.report == self._report):
            raise InputError(f"This handover is not {self.name}'s. Use the member's own.")
        with own.in_use():
            yield own, HandoverKey(self.bell.token, own.number, own.size)
        if handover is None and own.holds_mail:
            # The caller has it, but may yet fail with it: final at its next call or a clean exit.
            self._unproven.add(own.number)
            self._report(own.number, True, FINAL_AFTER_SECONDS)

    async def close(self, *, cleanly: bool = True) -> None:
        """Best effort: a session that is left behind is ended by whoever finds it dead."""
        bell, was_closed, self.is_closed = self._bell, self.is_closed, True
        if self._settling:
            self._settling.cancel()
        if was_closed or bell is None:
            return
        kept = {number for number, arrived in self._arrived.items() if arrived}

        def leave(tx: Transaction) -> None:
            for number in kept if cleanly else kept - self._unproven:
                handovers.keep(tx, bell.token, number)
            sessions.end(tx, bell.token)

        try:
            if self.station.database.is_connected:
                with suppress(MorseError):
                    await self.station.database.run(leave)
        finally:
            bell.close()

    def _check_is_open(self) -> None:
        if self.is_closed:
            raise MorseError(
                f"{self.name} has left, or its mailbox or event loop was closed. Join again."
            )

    def _report(self, number: int, arrived: bool, within: float = _SETTLE_AFTER_SECONDS) -> None:
        """May be called from any thread."""
        self._arrived[number] = arrived
        if self._bell and not (self.is_closed or self._bell.loop.is_closed()):
            self._bell.loop.call_soon_threadsafe(self._settle_within, within if arrived else 0.0)

    def _settle_within(self, delay: float) -> None:
        if not self.is_closed and time.monotonic() + delay < self._settle_at:
            if self._settling:
                self._settling.cancel()
            self._settle_at = time.monotonic() + delay
            self._settling = asyncio.create_task(self._settle(delay))

    async def _settle(self, delay: float) -> None:
        await asyncio.sleep(delay)
        while self._arrived:
            try:
                await self.check_in()
            except MorseError:
                await asyncio.sleep(doorbell.POLL_SECONDS)
        self._settle_at = math.inf
