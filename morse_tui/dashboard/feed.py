"""Updates the screen from the store whenever the doorbell rings, and less often under load."""

import asyncio
import math
import time
from contextlib import aclosing, suppress
from typing import NamedTuple, Protocol

from morse_core import names
from morse_core.errors import MorseError
from morse_core.member import Member
from morse_core.model import Receipt
from morse_core.rules.stalls import Stall
from morse_core.service.interfaces import Queries, Room
from morse_core.text import count_of, one_line
from morse_core.values import Entry, Overview, RoomSummary

# The pause after a frame grows for as long as the writing goes on, which leaves time for keys.
_BETWEEN_FRAMES_SECONDS = (0.02, 0.04, 0.08, 0.16)
_SNAPSHOT_DELAY_SECONDS = 0.05
_BETWEEN_SNAPSHOTS_SECONDS = (0.2, 0.4, 0.8)
# Stalls and "last seen" move with the clock alone, by the minute; notices used, more quickly.
_SNAPSHOT_STALE_SECONDS = 30
_SNAPSHOT_STALE_SECONDS_WITH_NOTICES = 10
_LOCK_PATIENCE_AT_EXIT_SECONDS = 0.3
_PREVIEW_BYTES = 400


class Snapshot(NamedTuple):
    overview: Overview
    waiting: list[Entry]
    rooms: list[RoomSummary]
    person: str

    def receipt(self, entry: Entry) -> Receipt:
        """The operator's own receipt for an entry of `waiting`."""
        return next(one for one in entry.receipts if names.key(one.to) == names.key(self.person))

    @property
    def needs(self) -> int:
        """How many stalls and messages need the operator, even those past `waiting`'s limit."""
        own = (
            a.unread for a in self.overview.agents if names.key(a.name) == names.key(self.person)
        )
        opened = sum(self.receipt(entry).state != "delivered" for entry in self.waiting)
        return len(self.overview.stalls) + max(len(self.waiting), sum(own) + opened)


class FeedListener(Protocol):
    async def catch_up(self, queries: Queries) -> None:
        """The store has changed, or `Feed.request_update` was called. Calls never overlap."""

    def show_snapshot(self, snapshot: Snapshot) -> None: ...

    def show_error(self, error: str | None) -> None: ...

    def alert(self, title: str, text: str) -> None:
        """Announces new mail or a new stall. The notice ceiling has already been applied."""


class Feed:
    def __init__(self, room: Room, listener: FeedListener) -> None:
        self.room, self.queries = room, room.queries
        self._person = room.watch()
        self.member = Member(self._person, room.settings)
        self._listener = listener
        self._check_due, self._snapshot_due, self._writes_due = (asyncio.Event() for _ in range(3))
        self._update_requested = asyncio.Event()
        self._revision: object = None
        self._changed_at, self._snapshot_at = -math.inf, -math.inf
        self._snapshot: Snapshot | None = None
        self._known_stalls: set[object] | None = None
        self._opened: set[int] = set()
        self._errors: dict[str, str] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        """Runs until `close` is called."""
        loops = (self._follow(), self._take_snapshots(), self._write_as_operator(), self._listen())
        self._tasks = [asyncio.create_task(loop) for loop in loops]
        await asyncio.gather(*self._tasks)

    def request_update(self) -> None:
        """Asks for a `catch_up` though the store may not have changed."""
        self._update_requested.set()
        self._check_due.set()

    def mark_opened(self, ids: list[int]) -> None:
        """Queues these messages to be marked read. The write is retried if the store is locked."""
        self._opened.update(ids)
        self._writes_due.set()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.room.close(patience=_LOCK_PATIENCE_AT_EXIT_SECONDS)

    async def _listen(self) -> None:
        async with aclosing(self.room.changes()) as changes:
            async for _ in changes:
                self._check_due.set()

    async def _follow(self) -> None:
        backoff = _Backoff(_BETWEEN_FRAMES_SECONDS)
        while await _wait_and_clear(self._check_due):
            requested = self._update_requested.is_set()
            self._update_requested.clear()
            try:
                changed = await self._check_store(requested=requested)
            except MorseError as error:
                self._revision, changed = None, False
                self._report("view", error)
            else:
                self._report("view", None)
            if changed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(backoff.pause):
                        await self._update_requested.wait()
                backoff.adjust(busy=self._check_due.is_set())

    async def _check_store(self, *, requested: bool) -> bool:
        revision, now = await self.queries.revision(), time.monotonic()
        changed, self._revision = revision != self._revision, revision
        if changed or requested:
            await self._listener.catch_up(self.queries)
        else:
            self._writes_due.set()  # the write loop also detects dead agents
        if changed:
            self._changed_at = now
        noticed = self._snapshot and any(agent.notices for agent in self._snapshot.overview.agents)
        stale_after = _SNAPSHOT_STALE_SECONDS_WITH_NOTICES if noticed else _SNAPSHOT_STALE_SECONDS
        if changed or now - self._snapshot_at > stale_after:
            self._snapshot_due.set()
        return changed

    async def _take_snapshots(self) -> None:
        backoff = _Backoff(_BETWEEN_SNAPSHOTS_SECONDS)
        while await _wait_and_clear(self._snapshot_due):
            if self._snapshot:
                await asyncio.sleep(_SNAPSHOT_DELAY_SECONDS)  # the log is drawn first
            try:
                overview = await self.queries.overview()
                waiting = await self.queries.waiting(body_bytes=_PREVIEW_BYTES)
                self._snapshot = Snapshot(
                    overview, waiting, await self.queries.rooms(), self.member.name
                )
            except MorseError as error:
                self._report("snapshot", error)
            else:
                self._report("snapshot", None)
                self._snapshot_at = time.monotonic()
                self._listener.show_snapshot(self._snapshot)
                self._writes_due.set()
            await asyncio.sleep(backoff.pause)
            backoff.adjust(busy=self._snapshot_due.is_set())

    async def _write_as_operator(self) -> None:
        online = False
        while await _wait_and_clear(self._writes_due):
            try:
                # A recent change shows that the store is writable, so skip taking the lock.
                is_quiet = not online or time.monotonic() - self._changed_at > 1
                if is_quiet and (locked := await self.queries.locked()):
                    raise MorseError(locked.text)
                await self._person.open()
                online = True
                if opened := set(self._opened):
                    await self._person.operator.mark_read(list(opened))
                    self._opened -= opened
                self._report("write", None)
                await self._raise_alerts()
            except MorseError as error:
                self._report("write", error)

    async def _raise_alerts(self) -> None:
        if (snapshot := self._snapshot) is None:
            return
        unannounced = any(
            one.held or one.verdict == "pending" for one in map(snapshot.receipt, snapshot.waiting)
        )
        if unannounced and (announced := await self._person.operator.announce_mail()):
            latest = await self.queries.message(max(announced))
            verb = "asks" if latest.kind == "ask" else "writes"
            more = f" (and {len(announced) - 1:,} more)" if len(announced) > 1 else ""
            self._listener.alert(f"{latest.sender} {verb}{more}", one_line(latest.body, 120))
        if (
            fresh := self._new_stalls(snapshot.overview.stalls)
        ) and await self._person.operator.spend_notice():
            self._listener.alert(count_of(len(fresh), "new stall"), fresh[0].text)

    def _new_stalls(self, stalls: list[Stall]) -> list[Stall]:
        """Stalls since the last call. Those present at startup do not count as new."""
        known, self._known_stalls = self._known_stalls, {stall.key for stall in stalls}
        return [] if known is None else [stall for stall in stalls if stall.key not in known]

    def _report(self, source: str, error: MorseError | None) -> None:
        before = dict(self._errors)
        if error:
            self._errors[source] = str(error)
        else:
            self._errors.pop(source, None)
        if self._errors != before:
            self._listener.show_error(next(iter(self._errors.values()), None))


class _Backoff:
    def __init__(self, pauses: tuple[float, ...]) -> None:
        self._pauses, self._step = pauses, 0

    @property
    def pause(self) -> float:
        return self._pauses[self._step]

    def adjust(self, *, busy: bool) -> None:
        self._step = min(self._step + 1, len(self._pauses) - 1) if busy else 0


async def _wait_and_clear(event: asyncio.Event) -> bool:
    await event.wait()
    event.clear()
    return True
