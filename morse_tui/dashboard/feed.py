"""Updates the screen from the store whenever the doorbell rings, and less often under load."""

import asyncio
import math
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from morse_core import names
from morse_core.errors import MorseError
from morse_core.mailbox import Mailbox, station_of
from morse_core.model import Receipt
from morse_core.rules.stalls import Stall
from morse_core.service.operator import Desk
from morse_core.service.queries import View, beside
from morse_core.store.sqlite.doorbell import NotYet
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
    async def catch_up(self, view: View) -> None:
        """The store has changed, or `Feed.request_update` was called. Calls never overlap."""

    def show_snapshot(self, snapshot: Snapshot) -> None: ...

    def show_error(self, error: str | None) -> None: ...

    def alert(self, title: str, text: str) -> None:
        """Announces new mail or a new stall. The notice ceiling has already been applied."""


class Feed:
    def __init__(self, mailbox: Mailbox, listener: FeedListener) -> None:
        self.view = View(mailbox)
        # Writes have their own connection, so that waiting for a lock never blocks reads.
        self._writer = beside(mailbox)
        self.desk = Desk(self._writer)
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
        for mailbox in (self._writer, self.view.mailbox):
            station_of(mailbox).database.hurry(_LOCK_PATIENCE_AT_EXIT_SECONDS)
            await mailbox.close()

    async def _listen(self) -> None:
        async def wake(_expired: bool) -> NotYet | None:
            self._check_due.set()
            return NotYet()

        await self.desk.bell.until(wake)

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
        revision, now = await self.view.revision(), time.monotonic()
        changed, self._revision = revision != self._revision, revision
        if changed or requested:
            await self._listener.catch_up(self.view)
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
                overview = await self.view.overview()
                waiting = await self.view.waiting(body_bytes=_PREVIEW_BYTES)
                self._snapshot = Snapshot(
                    overview, waiting, await self.view.rooms(), self.desk.member.name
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
                if not online or time.monotonic() - self._changed_at > 1:
                    await self.desk.check_writable()
                await self.desk.attend()
                if not online:
                    self._check_due.set()  # earlier changes rang no doorbell here
                online = True
                if opened := set(self._opened):
                    await self.desk.open(opened)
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
        if unannounced and (announced := await self.desk.announce_mail()):
            latest = await self.view.mailbox.message(max(announced))
            verb = "asks" if latest.kind == "ask" else "writes"
            more = f" (and {len(announced) - 1:,} more)" if len(announced) > 1 else ""
            self._listener.alert(f"{latest.sender} {verb}{more}", one_line(latest.body, 120))
        if (fresh := self._new_stalls(snapshot.overview.stalls)) and await self.desk.may_ring():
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
