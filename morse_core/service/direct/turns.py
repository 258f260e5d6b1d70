"""Implements `interfaces.Turns` on the store."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from morse_core import limits, names
from morse_core.errors import StoreError
from morse_core.rules import activity, files
from morse_core.rules.briefing import Briefing, Occasion
from morse_core.rules.last_words import to_keep
from morse_core.rules.notices import Notice, Stop
from morse_core.service.direct.connection import BRIEF_PATIENCE_SECONDS
from morse_core.service.direct.requester import Requester
from morse_core.service.direct.retries import once
from morse_core.service.direct.session import MemberSession, Session
from morse_core.service.interfaces import Turns
from morse_core.store import rooms
from morse_core.store.attention import briefings, notices, parks, waking
from morse_core.store.mail import handovers
from morse_core.store.members import agents, sessions, steering, turns, usage
from morse_core.store.members.sessions import RemoteSession
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import code, edits
from morse_core.text import one_line
from morse_core.types.agents import Problem, Profile, Usage
from morse_core.types.code import Changes
from morse_core.types.mail import HandoverKey
from morse_core.types.sessions import NotYet

_LONGEST_RESET_SECONDS = 40 * 86_400
_LARGEST_USAGE = 10**15

T = TypeVar("T")


class DirectTurns(Turns):
    def __init__(self, requester: Requester, name: str, subagent: str | None) -> None:
        self._requester, self._connection = requester, requester.connection
        self._name, self._subagent = name, subagent
        self._waker: Session | None = None
        self._was_idle = False

    async def start(self, *, quote: bool = True, typed: bool = False) -> Notice | None:
        def begin(tx: Transaction, me: Row) -> Notice | None:
            steering.check_marker(tx, me)
            steering.clear_problem(tx, me)
            # A typed prompt is no sign that a wake has arrived.
            handovers.settle_wake(tx, me, arrived=not typed)
            # An agent can tell its own hook anything, so a server does not take its word.
            if typed and not self._requester.is_agents_token:
                steering.lift(tx, me, "from its own terminal")
            me = turns.begin(tx, self._observed(tx, me), by_person=typed)
            if typed and me["stop"]:
                return Notice((), (), (), (), still_stopped=me["name"])
            return notices.notice(tx, me, turn_ends=False, quote=quote)

        return await self._run(begin)

    async def brief(self, occasion: Occasion, *, quote: bool = True) -> Briefing | None:
        def brief(tx: Transaction, me: Row) -> Briefing:
            handovers.settle_wake(tx, me, arrived=occasion == "compacted")
            return briefings.brief(tx, self._observed(tx, me), occasion, quote=quote)

        await self._rejoin()
        return await self._run(brief)

    async def before_tool(self, *, mail: bool = True) -> Stop | Notice | None:
        def check(tx: Transaction, me: Row) -> Stop | Notice | None:
            notice = self._between_tools(tx, me, mail=mail)
            steering.mark_obeyed(tx, me)
            return Stop(me["stop_note"]) if me["stop"] else notice

        return await self._run(check)

    async def before_edit(self, worktree: str, branch: str, paths: Sequence[str]) -> str | None:
        _check_paths(paths, worktree, branch)

        def attempt(tx: Transaction, me: Row) -> str | None:
            agents.set_profile(tx, me, Profile(worktree=worktree, branch=branch))
            untold = edits.attempt(tx, me, worktree, paths) if paths else []
            return files.refusal(untold) if untold else None

        return await self._run(attempt)

    async def before_stray_edit(
        self, own_worktree: str, worktree: str, paths: Sequence[str]
    ) -> str | None:
        _check_paths(paths, own_worktree, worktree)
        untold = await self._run(
            lambda tx, me: edits.attempt(tx, me, worktree, paths, own_worktree=own_worktree)
        )
        return files.refusal(untold) if untold else None

    async def record_changes(self, changes: Changes) -> None:
        await self._run(lambda tx, me: code.record_changes(tx, me, changes))

    async def after_tool(self) -> Notice | None:
        return await self._run(self._between_tools)

    async def report(self, problem: Problem | None, detail: str | None = None) -> None:
        def record(tx: Transaction, me: Row) -> None:
            if problem is None:
                steering.clear_own_problem(tx, me, self._subagent)
            else:
                handovers.settle_wake(tx, me, arrived=True)
                steering.set_problem(tx, me, problem, _detail(detail), self._subagent)

        await self._run(record)

    async def end_on_rate_limit(self, detail: str | None, resets_in: float | None) -> None:
        limits.checked_number(
            "The time until the reset", abs(resets_in or 0), _LONGEST_RESET_SECONDS
        )

        def record(tx: Transaction, me: Row) -> None:
            handovers.settle_wake(tx, me, arrived=True)
            steering.set_problem(tx, me, "error", _detail(detail), None)
            me, wait = self._observed(tx, me), activity.retry_in(resets_in, me["retries"])
            retry_at = tx.now.wall + wait if wait and me["observed"] else None
            turns.end(tx, agents.update(tx, me, retry_at=retry_at))
            handovers.ring(tx, me["id"])

        await self._rejoin()
        await self._run(record)

    async def record_usage(self, totals: Mapping[str, Usage]) -> None:
        limits.checked_number("The number of conversations", len(totals), limits.HISTORY)
        for source, figures in totals.items():
            limits.checked_text("conversation's id", source, limits.LINE_CHARS)
            for figure in filter(None, figures):
                limits.checked_number("A figure of usage", figure, _LARGEST_USAGE)
        await self._run(lambda tx, me: usage.record(tx, me, totals))

    async def end(self, *, quote: bool = True, last_words: str | None = None) -> Notice | None:
        said = to_keep(last_words) if last_words else None

        def finish(tx: Transaction, me: Row) -> Notice | None:
            if me["problem"] == "permission":
                steering.clear_problem(tx, me)
            handovers.settle_wake(tx, me, arrived=True)
            me = turns.begin(tx, self._observed(tx, me))  # in case its start was never seen
            # What it said before a reminder stands, if it has added nothing since.
            kept = me["last_said"] if me["reminded"] else None
            me = agents.update(tx, me, last_said=said or kept, crashed=False)
            if me["retries"] and not me["problem"]:
                me = agents.update(tx, me, retries=0)
            notice = notices.notice(tx, me, turn_ends=True, quote=quote)
            notice = notice or (None if me["problem"] else notices.remind(tx, me, quote=quote))
            if notice is None:
                turns.end(tx, agents.get(tx, me["id"]))
            return notice

        await self._rejoin()
        return await self._run(finish)

    async def set_idle(self, idle: bool) -> None:
        def settle(tx: Transaction, me: Row) -> None:
            if idle and me["problem"] == "permission":
                steering.clear_problem(tx, me)
            me = self._observed(tx, me)
            if idle:
                handovers.settle_wake(tx, me, arrived=False)  # no hook showed that it began a turn
                turns.end(tx, me)
            elif me["observed"]:
                turns.begin(tx, me)
            else:
                turns.forget(tx, me)

        await self._rejoin()
        await self._run(settle)

    async def wake(self, *, quote: bool = True) -> Notice | None:
        remote, wake = self._requester.remote, once(waking.wake)
        same = remote and RemoteSession(
            f"{remote.id} waker {self._name}", remote.host, remote.pid, remote.link
        )
        waker = self._waker or Session(self._requester, "waker", self._name, same or None)
        self._waker, key = None, waker.key

        def look(tx: Transaction) -> tuple[Notice | NotYet | None, bool]:
            me = agents.ensure(tx, rooms.enter(tx, self._connection.location).id, self._name)
            if me["is_operator"]:
                raise names.persons_name(me["name"])
            if sessions.enter(tx, key, me, sweeping=False) and self._was_idle:
                # The store was replaced, and an idle harness will not say again that it is idle.
                turns.end(tx, self._observed(tx, agents.get(tx, me["id"])))
            me = agents.get(tx, me["id"])
            found = wake(tx, me, HandoverKey(key.session_id, 0, None), quote=quote)
            return found, bool(me["idle"])

        async def check(_expired: bool) -> Notice | NotYet | None:
            found, self._was_idle = await waker.run(look)
            return found

        try:
            return await waker.until(check)
        except StoreError:
            self._waker = waker  # a new session would displace a waker that is really newer
            raise
        finally:
            if self._waker is not waker:
                self._was_idle = False
                await waker.close(BRIEF_PATIENCE_SECONDS)

    async def confirm_wake(self) -> None:
        await self._run(lambda tx, me: handovers.settle_wake(tx, me, arrived=True))

    async def retract(self, notice: Notice) -> None:
        await self._run(lambda tx, me: notices.retract(tx, me, notice))

    async def abandon_parks(self, age: float | None) -> None:
        def abandon(tx: Transaction, me: Row) -> None:
            parks.abandon(tx, me, "holder")
            if age is not None:
                notices.offer_again(tx, me, tx.now.wall - age)

        await self._run(abandon)

    async def quit(self) -> None:
        await self._run(sessions.quit)

    async def is_held(self) -> bool:
        return bool(await self._run(sessions.holder))

    def _between_tools(self, tx: Transaction, me: Row, *, mail: bool = True) -> Notice | None:
        steering.check_marker(tx, me)
        steering.clear_own_problem(tx, me, self._subagent)
        if self._subagent is None:
            handovers.settle_wake(tx, me, arrived=True)
        if me["retries"]:  # the model has answered, so the next rate limit is a new one
            agents.update(tx, me, retries=0)
        return notices.cut_in(tx, me) if mail and self._subagent is None else None

    def _observed(self, tx: Transaction, me: Row) -> Row:
        """Returns the agent's row, having recorded whether this hook's launch has it woken."""
        return turns.observe(tx, me, self._requester.settings.is_woken)

    async def _rejoin(self) -> None:
        """Puts an agent that uses only commands back online, so that it can be woken.

        Having no MCP server, it goes offline during a long turn.
        """
        settings = self._requester.settings
        if settings.uses_shell and settings.is_woken:
            profile = settings.profile_of(self._name)
            session = MemberSession(self._requester, "command", self._name, profile)
            try:
                await session.open()
            finally:
                await session.close()

    async def _run(self, work: Callable[[Transaction, Row], T]) -> T | None:
        """Runs `work` with the agent's row.

        It does nothing for an unknown name or a person's, and creates no store.
        """
        work = once(work)

        def as_agent(tx: Transaction, room_id: int) -> T | None:
            me = agents.find(tx, room_id, self._name)
            if me is None or me["is_operator"]:
                return None
            sessions.end_dead(tx, me["id"])
            return work(tx, agents.get(tx, me["id"]) if tx.changes else me)

        has_store = self._connection.database.exists()
        return await self._connection.in_room(as_agent) if has_store else None


def _check_paths(paths: Sequence[str], *places: str) -> None:
    limits.checked_number("The number of files", len(paths), limits.EDITED_FILES)
    for text in (*places, *paths):
        limits.checked_text("path", text, limits.PATH_CHARS)


def _detail(text: str | None) -> str | None:
    return one_line(text, limits.LINE_CHARS) if text else None
