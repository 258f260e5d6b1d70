"""Sessions. Each is a row in the store that can be rung, for as long as its process lives."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from morse_core import names
from morse_core.errors import NameTakenError, OutageError
from morse_core.service.direct.requester import Requester
from morse_core.service.direct.retries import once
from morse_core.store.engines.bell import POLL_SECONDS, Bell
from morse_core.store.engines.chores import Chore
from morse_core.store.members import callers
from morse_core.store.members.sessions import RemoteSession, SessionKey, SessionKind
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import Agent, Profile
from morse_core.types.sessions import NotYet, Standing

# Long enough for the call that made a read final to carry the news in its own commit.
_SETTLE_AFTER_SECONDS = 0.25

T = TypeVar("T")


class Session:
    """A caller that can wait to be rung. `label` names it in errors."""

    def __init__(
        self,
        requester: Requester,
        kind: SessionKind,
        label: str,
        remote: RemoteSession | None = None,
    ) -> None:
        self.requester, self.connection = requester, requester.connection
        self.settings = requester.settings
        self.kind, self._label, self._remote = kind, label, remote
        self._is_expiring = False
        self.is_closed = False
        self._bell: Bell | None = None
        self._key: SessionKey | None = None
        self.connection.sessions.add(self)
        requester.sessions.add(self)

    @property
    def key(self) -> SessionKey:
        """What identifies the session. Once it is made, each transaction ensures the row exists."""
        if self._key is None:
            self._check_is_open()
            self._bell = self.connection.bell
            session_id = self._bell.new_session_id()
            self._key = SessionKey(self.kind, session_id, self._bell.started, self._remote)
        return self._key

    @property
    def is_recorded(self) -> bool:
        """Whether the session may have a row in the store."""
        return self._key is not None

    async def run(
        self,
        work: Callable[[Transaction], T],
        patience: float | None = None,
        *,
        is_change: bool = False,
        likely_writes: bool = False,
    ) -> T:
        """Runs `work` in a transaction, unless the session has been closed."""
        self._check_is_open()
        if self._bell:
            self.connection.close_with_the_loop()
            await self.connection.database.connect()
            self._check_is_open()
            self._bell.open()  # before the row is added, which would otherwise look dead

        def if_still_open(tx: Transaction) -> T:
            self._check_is_open()  # nobody would end a row that was added after the close
            return work(tx)

        return await self.connection.run(
            if_still_open, patience, is_change=is_change, likely_writes=likely_writes
        )

    async def until(
        self, check: Callable[[bool], Awaitable[T | NotYet]], seconds: float = math.inf
    ) -> T:
        """Calls `check` now and after each ring, and returns its first result other than `NotYet`.

        `check` is told whether the time is up. Until then, an outage of the database is waited out.
        """
        loop = asyncio.get_running_loop()
        deadline, session_id = loop.time() + seconds, self.key.session_id
        assert self._bell
        with self._bell.listening(session_id) as rung:
            while True:
                rung.clear()
                try:
                    found = await check(loop.time() >= deadline or self._is_expiring)
                except OutageError:
                    if loop.time() >= deadline or self._is_expiring:
                        raise
                    found = NotYet(POLL_SECONDS)
                if not isinstance(found, NotYet):
                    return found
                timer = loop.call_at(min(loop.time() + found.look_again_in, deadline), rung.set)
                try:
                    await rung.wait()
                finally:
                    timer.cancel()

    def expire(self) -> None:
        """Ends the session's parks as if their time were up."""
        self._is_expiring = True
        if self._key and self._bell:
            self._bell.wake([self._key.session_id])

    async def close(self, patience: float | None = None) -> None:
        await self.connection.end([self], patience)

    async def restore(self) -> None:
        """Does nothing: the poll wakes whoever waits, and their next check adds the row."""

    def shut(self) -> dict[str, list[int]]:
        was_closed, self.is_closed = self.is_closed, True
        self.requester.sessions.discard(self)
        if was_closed or not (self._key and self._bell):
            return {}
        self._bell.wake([self._key.session_id])  # so that a waiting call learns of it
        return {self._key.session_id: []}

    def _check_is_open(self) -> None:
        if self.is_closed:
            raise names.left(self._label)


class MemberSession(Session):
    """A session that acts under a name, and reports what became of its handovers."""

    def __init__(
        self,
        requester: Requester,
        kind: SessionKind,
        name: str,
        profile: Profile,
        *,
        follow_roster: bool = False,
        typed: bool = False,
        remote: RemoteSession | None = None,
    ) -> None:
        super().__init__(requester, kind, name, remote)
        self.profile = profile
        self.standing = Standing(None, name, 0)
        self.roster: dict[str, Agent] = {}
        self.is_operator = requester.settings.is_operator(name)
        self.typed = typed and self.is_operator
        """Whether what it sends is marked as a person's own words."""
        self.loop_with: str | None = None
        self._known_revision = 0 if follow_roster else None
        self._generation, self._is_detached = 0, False
        self._outcomes: dict[int, bool] = {}
        self._settling: asyncio.Task[None] | None = None
        self._settle_at = math.inf

    async def transact(
        self,
        work: Callable[[Transaction, Row], T],
        *,
        polling: bool = False,
        repeatable: bool = False,
        is_change: bool | None = None,
        likely_writes: bool = False,
        sweep: bool = True,
        patience: float | None = None,
    ) -> T:
        """Runs `work` with the member's row, having joined and settled earlier handovers.

        `polling` marks a call of morse's own, which is no sign that the agent is active.
        `repeatable` marks one that takes mail: if its answer is lost, the mail is given back and
        taken again. Both count as bookkeeping, which is not synced, unless `is_change` says
        otherwise.
        """
        is_change = not (polling or repeatable) if is_change is None else is_change
        remote, work = self.requester.remote, work if polling or repeatable else once(work)
        has_mail = bool(self._remote and (self._remote.kept or self._remote.undecided))
        caller = callers.Caller(
            location=self.connection.location,
            name=self.standing.name,
            is_operator=self.is_operator,
            profile=self.profile,
            session=self._key if self.kind == "command" and not has_mail else self.key,
            outcomes=dict(self._outcomes),
            sweep=sweep and self.connection.take_due_sweep(),
            known_revision=self._known_revision,
            is_remote=remote is not None,
            yields_name=bool(remote and remote.yields_name),
            polling=polling,
        )
        try:
            result, report = await self.run(
                lambda tx: callers.run_as(tx, caller, work),
                patience,
                is_change=is_change,
                likely_writes=likely_writes or bool(caller.outcomes),
            )
        except NameTakenError as error:
            is_fixed = names.key(self.settings.agent or "") == names.key(caller.name)
            raise names.with_remedy(error, is_fixed=is_fixed) from None
        for number in caller.outcomes:
            self._outcomes.pop(number, None)
        welcomed = report.standing if report.standing.joined_as_new else self.standing
        self.standing = report.standing._replace(
            joined_as_new=welcomed.joined_as_new, resembles=welcomed.resembles
        )
        self._generation = self.connection.database.generation
        self.loop_with = report.loop_with or self.loop_with
        if self._known_revision is not None:
            self._known_revision = report.revision
            self.roster.update((agent.name, agent) for agent in report.changed)
        return result

    async def open(self, patience: float | None = None) -> None:
        """Joins the room, and writes down what became of earlier handovers."""
        await self.transact(lambda tx, me: None, polling=True, patience=patience)

    async def restore(self) -> None:
        """Takes the name again in a store that was replaced, even if no call is running."""
        is_stale = self._generation not in (0, self.connection.database.generation)
        if self.kind == "holder" and is_stale and not (self.is_closed or self._is_detached):
            await self.open()

    def detach(self) -> None:
        """Stops the session from writing anything unless it is called."""
        self._is_detached = True
        if self._settling:
            self._settling.cancel()

    def settle(self, handover: int, arrived: bool) -> None:
        """Notes whether a handover's mail arrived, to be written down shortly."""
        self._outcomes[handover] = arrived
        if self._bell and not (self.is_closed or self._bell.loop.is_closed()):
            delay = _SETTLE_AFTER_SECONDS if arrived else 0.0
            self._bell.loop.call_soon_threadsafe(self._settle_within, delay)

    def shut(self) -> dict[str, list[int]]:
        if self._settling:
            self._settling.cancel()
        kept = [number for number, arrived in dict(self._outcomes).items() if arrived]
        return dict.fromkeys(super().shut(), kept)

    def _settle_within(self, delay: float) -> None:
        if not (self.is_closed or self._is_detached) and time.monotonic() + delay < self._settle_at:
            if self._settling:
                self._settling.cancel()
            self._settle_at = time.monotonic() + delay
            self._settling = asyncio.create_task(self._write_outcomes(delay))

    async def _write_outcomes(self, delay: float) -> None:
        """Writes the handovers' outcomes after `delay`, unless a call has carried them by then."""
        await asyncio.sleep(delay)
        writing = Chore(f"record which mail reached {self.standing.name}")
        while self._outcomes:
            with writing.attempt():
                await self.open()
                continue
            await asyncio.sleep(POLL_SECONDS)
        self._settle_at = math.inf
