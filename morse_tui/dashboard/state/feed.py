"""Updates the screen from the store whenever the doorbell rings, and less often under load."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Coroutine, Hashable
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from morse_core.api.member import Member
from morse_core.errors import MorseError
from morse_core.fleet import windows
from morse_core.service.alerts import Alert, Alerts
from morse_core.service.interfaces import Queries
from morse_core.types.overview import Overview, Stall
from morse_core.work import findings
from morse_core.work.project import Project
from morse_tui.dashboard.state import reading
from morse_tui.dashboard.state.snapshot import Need, Snapshot, version

# The pause after a frame grows for as long as the writing goes on, which leaves time for keys.
_BETWEEN_FRAMES_SECONDS = (0.02, 0.04, 0.08, 0.16)
_SNAPSHOT_DELAY_SECONDS = 0.05
_BETWEEN_SNAPSHOTS_SECONDS = (0.2, 0.4, 0.8)
# Stalls, "last seen" and notices used change with time alone, so a snapshot expires.
_SNAPSHOT_STALE_SECONDS = 30
_SNAPSHOT_STALE_SECONDS_WITH_NOTICES = 10
_SNAPSHOT_STALE_SECONDS_AT_A_PROMPT = 1
_BETWEEN_LEFT_OFF_WRITES_SECONDS = 10
_LOCK_PATIENCE_AT_EXIT_SECONDS = 0.3
# A running server sends a hint at each of its polls. This long a silence misses several.
_SILENCE_SECONDS = 6
# A check that fails asks git again the next time, so the pause grows while git keeps being asked.
_BETWEEN_REPOSITORY_CHECKS_SECONDS = (1, 1, 1, 4, 15, 60)

NO_REPOSITORY = Path("/")
"""The folder for a `Project` whose repository is not known, so that no other is taken for it."""


class FeedListener(Protocol):
    async def catch_up(self, queries: Queries) -> None:
        """Reads what is new, after a change or `Feed.request_update`. Calls never overlap."""

    def show_snapshot(self, snapshot: Snapshot) -> None: ...

    def show_error(self, error: str | None) -> None: ...

    def alert(self, alert: Alert, overview: Overview) -> None:
        """Tells the person what is new in `overview`. The notice ceiling has been applied."""


class Feed:
    def __init__(self, project: Project, listener: FeedListener) -> None:
        room = project.room
        self.project, self.room, self.queries = project, room, room.queries
        self._person = room.watch()
        self.member = Member(self._person, room.settings, project=project)
        self.operator = self._person.operator
        self._listener = listener
        self._alerts = Alerts(self.queries, self.operator, tell_existing=False)
        self._check_due, self._snapshot_due, self._writes_due = (asyncio.Event() for _ in range(3))
        self._update_requested, self._answered = asyncio.Event(), asyncio.Event()
        self._repository_due, self._asking_git = asyncio.Event(), asyncio.Lock()
        self._revision: object = None
        self._changed_at, self._snapshot_at = -math.inf, -math.inf
        self._snapshot: Snapshot | None = None
        self._has_young_prompt = False
        self._alerts_checked_for: tuple[Snapshot, Stall | None] | None = None
        self._lock_stall: Stall | None = None
        self._hidden_needs: set[Hashable] = set()
        self._hidden_until_reread: set[Hashable] = set()
        self._left_off: int | None = None
        self._left_off_at = time.monotonic()
        self._writes: set[asyncio.Task[None]] = set()
        self._writing = asyncio.Lock()
        self._closing: asyncio.Task[None] | None = None
        self._opened_ids: set[int] = set()
        self._errors: dict[str, str] = {}
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def now(self) -> float:
        """Returns the time by the store's clock, or by the local clock until the first snapshot."""
        if self._snapshot is None:
            return time.time()
        return self._snapshot.overview.now + time.monotonic() - self._snapshot_at

    async def run(self) -> None:
        """Keeps the listener up to date until the feed is closed."""
        if self._closing:
            return
        loops = [self._follow(), self._take_snapshots(), self._write_as_operator(), self._listen()]
        loops.append(self._follow_repository())
        if self.room.url:
            loops.append(self._report_silence())
        self._tasks = [asyncio.create_task(loop) for loop in loops]
        await asyncio.gather(*self._tasks)

    def request_update(self) -> None:
        """Asks for a `catch_up` though the store may not have changed."""
        self._update_requested.set()
        self._check_due.set()

    def mark_opened(self, ids: list[int]) -> None:
        """Queues these messages to be marked read. The write is retried if the store is locked."""
        self._opened_ids.update(ids)
        self._writes_due.set()

    def mark_left_off(self, message_id: int) -> None:
        """Queues the left-off mark. It is written only now and then, and on closing."""
        self._left_off = message_id

    def start_write(self, write: Coroutine[Any, Any, None]) -> None:
        self._writes.add(task := asyncio.create_task(write))
        task.add_done_callback(self._writes.discard)

    @asynccontextmanager
    async def between_writes(self) -> AsyncIterator[None]:
        """Waits for the writes in progress, and holds back the feed's own until the block ends."""
        async with self._asking_git, self._writing:
            if self._writes:
                await asyncio.wait(self._writes)
            yield

    def hide(self, need: Need) -> None:
        """Leaves a need out of snapshots until the need changes."""
        self._hidden_needs.add(version(need))
        self._publish()

    def hide_until_reread(self, need: Need) -> None:
        """Leaves out a need that a write has just dealt with, until a new snapshot is read."""
        self._hidden_until_reread.add(version(need))
        self._snapshot_due.set()
        self._publish()

    def unhide(self, need: Need) -> None:
        self._hidden_needs.discard(version(need))
        self._publish()

    def close_when_written(self) -> asyncio.Task[None]:
        """Stops updating, and returns a task that closes the room after the pending writes."""
        if self._closing is None:
            for task in self._tasks:
                task.cancel()
            self._closing = asyncio.create_task(self._close())
        return self._closing

    async def close(self) -> None:
        """Closes the feed as the app exits, and waits only a moment for a locked store."""
        self.room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
        await self.close_when_written()

    async def _close(self) -> None:
        await asyncio.gather(*self._tasks, *self._writes, return_exceptions=True)
        if not self._lock_stall:
            with suppress(MorseError):
                await self._write_left_off()
        await self.room.close(patience=_LOCK_PATIENCE_AT_EXIT_SECONDS)

    async def _listen(self) -> None:
        async with aclosing(self.room.changes()) as changes:
            async for _ in changes:
                self._check_due.set()

    async def _follow_repository(self) -> None:
        """Tells the room of merges and commits made by hand. Git runs only if a branch moved."""
        backoff = _Backoff(_BETWEEN_REPOSITORY_CHECKS_SECONDS)
        while await _wait_and_clear(self._repository_due):
            async with self._asking_git:
                has_asked = not self._lock_stall and await findings.refresh(self.project)
            if has_asked:
                self._check_due.set()
            backoff.adjust(busy=has_asked)
            await asyncio.sleep(backoff.pause)

    async def _report_silence(self) -> None:
        """Shows an error while the server has not answered for `_SILENCE_SECONDS`.

        A call to an absent server retries for much longer than that before it fails.
        """
        silent = f"The server at {self.room.url} does not answer, so this may be out of date."
        while True:
            try:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    await _wait_and_clear(self._answered)
            except TimeoutError:
                self._report("link", silent)
            else:
                self._report("link", None)

    async def _follow(self) -> None:
        """Checks the store at each hint or request, and pauses after finding a change."""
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
        """Updates the listener if needed, and returns whether the store has changed."""
        revision, now = await self.queries.revision(), time.monotonic()
        self._answered.set()
        changed, self._revision = revision != self._revision, revision
        if changed or requested:
            await self._listener.catch_up(self.queries)
        else:
            self._writes_due.set()  # the write loop also detects dead agents
            self._repository_due.set()
        if changed:
            self._changed_at = now
        if changed or now - self._snapshot_at > self._stale_after():
            self._snapshot_due.set()
        return changed

    def _stale_after(self) -> float:
        """Returns the seconds after which the snapshot is retaken though nothing was written."""
        if self._has_young_prompt:
            return _SNAPSHOT_STALE_SECONDS_AT_A_PROMPT
        agents = self._snapshot.overview.agents if self._snapshot else []
        noticed = any(agent.notices for agent in agents)
        return _SNAPSHOT_STALE_SECONDS_WITH_NOTICES if noticed else _SNAPSHOT_STALE_SECONDS

    async def _take_snapshots(self) -> None:
        backoff = _Backoff(_BETWEEN_SNAPSHOTS_SECONDS)
        while await _wait_and_clear(self._snapshot_due):
            if self._snapshot:
                await asyncio.sleep(_SNAPSHOT_DELAY_SECONDS)  # the log is drawn first
            dealt_with = set(self._hidden_until_reread)
            try:
                overview, unread, rooms, self._has_young_prompt = await reading.outlook(
                    self.queries
                )
                not_joined = await windows.not_joined(self.room, overview.agents)
                snapshot = Snapshot.of(overview, unread, rooms, self.member.name)
                self._snapshot = snapshot._replace(not_joined=not_joined)
            except MorseError as error:
                self._report("snapshot", error)
            else:
                self._report("snapshot", None)
                self._snapshot_at = time.monotonic()
                self._hidden_until_reread -= dealt_with
                self._publish()
                self._writes_due.set()
                self._repository_due.set()
            await asyncio.sleep(backoff.pause)
            backoff.adjust(busy=self._snapshot_due.is_set())

    def _publish(self) -> None:
        if self._snapshot and not self._closing:
            snapshot = self._snapshot.with_stall(self._lock_stall)
            self._hidden_needs &= set(map(version, snapshot.needs))
            hidden = self._hidden_needs | self._hidden_until_reread
            self._listener.show_snapshot(snapshot.without(hidden))

    async def _write_as_operator(self) -> None:
        """Keeps the person online, saves what they have seen, and raises alerts."""
        online = False
        while await _wait_and_clear(self._writes_due):
            async with self._writing:
                try:
                    # A recent change shows that the store is writable, so skip taking the lock.
                    if self._lock_stall or not online or time.monotonic() - self._changed_at > 1:
                        await self._probe_lock()
                    if not self._lock_stall:
                        await self._person.open()
                        online = True
                        await self._write_what_was_seen()
                    self._report("write", self._lock_stall.text if self._lock_stall else None)
                    await self._raise_alerts()
                except MorseError as error:
                    self._report("write", error)

    async def _probe_lock(self) -> None:
        before, self._lock_stall = self._lock_stall, await self.queries.locked()
        if self._lock_stall != before:
            self._publish()

    async def _write_what_was_seen(self) -> None:
        if opened := set(self._opened_ids):
            await self.operator.mark_read(list(opened))
            self._opened_ids -= opened
        if time.monotonic() - self._left_off_at >= _BETWEEN_LEFT_OFF_WRITES_SECONDS:
            await self._write_left_off()

    async def _write_left_off(self) -> None:
        if (message_id := self._left_off) is not None:
            await self.operator.mark_left_off(message_id)
            self._left_off_at = time.monotonic()
            if self._left_off == message_id:
                self._left_off = None

    async def _raise_alerts(self) -> None:
        """Raises the alert that is due, once per snapshot. A held alert is retried at the next."""
        if self._snapshot and self._alerts_checked_for != (
            state := (self._snapshot, self._lock_stall)
        ):
            overview = self._snapshot.with_stall(self._lock_stall).overview
            alert = await self._alerts.due(overview)
            self._alerts_checked_for = state
            if alert:
                self._listener.alert(alert, overview)

    def _report(self, source: str, error: MorseError | str | None) -> None:
        """Sets or clears one loop's error, and shows the oldest error that remains."""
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
