"""Implements the tools for one connection, whatever its transport."""

import asyncio
import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from morse_core import limits, names
from morse_core.api import shapes
from morse_core.api.handover import Handover
from morse_core.api.member import Member
from morse_core.api.shapes import Shape
from morse_core.errors import InputError, MorseError, NameTakenError, UnreachableError
from morse_core.git import locating
from morse_core.harnesses.clients import McpClient
from morse_core.mcp_server import arguments, fitting, task_tool
from morse_core.mcp_server.hints import Hints
from morse_core.mcp_server.roster_news import RosterNews, Told
from morse_core.rules.paging import RESULT_PAGE, Page
from morse_core.service.interfaces import MemberOperations, Room
from morse_core.types.agents import Profile
from morse_core.types.log import Filter, latest
from morse_core.types.mail import Message
from morse_core.work.project import Project

_RESULT_MARGIN = 1000
_MOST_NAMES = 200
_RETRY_SECONDS = 2
_TRIES_FOR_A_NAME = 3


@dataclasses.dataclass
class Call:
    """One tool call, with what must be undone if its result never arrives."""

    client: McpClient
    handover: Handover | None = None
    told: Told = dataclasses.field(default_factory=dict)
    hints: list[str] = dataclasses.field(default_factory=list)


class Toolbox:
    """Runs one agent's tools. Each tool is the method of the same name."""

    def __init__(self, room: Room, project: Project | None = None) -> None:
        """`project` is where the agent works. A server that runs a client's tools has none."""
        self._room, self._settings, self._project = room, room.settings, project
        self._joined: MemberOperations | None = None
        self._has_harness = bool(room.settings.harness)
        self._joining = asyncio.Lock()
        self._news = RosterNews()
        self.is_woken = self._settings.is_woken
        self._hints = Hints(is_woken=self.is_woken)

    async def start(self) -> None:
        """Joins the room at once if the agent's name is fixed.

        An error is left for the first tool call to report.
        """
        with suppress(MorseError):
            for tries in itertools.count():
                try:
                    await self._join(None)
                except NameTakenError:  # a server may still hold the name for a killed client
                    if not self._room.url or tries >= _TRIES_FOR_A_NAME:
                        return
                    await asyncio.sleep(_RETRY_SECONDS)
                except UnreachableError:  # keep trying: an idle agent makes no call that would join
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    return

    async def refresh(self) -> None:
        """Tells the room that the agent is still online, though it makes no call."""
        with suppress(MorseError):
            await (self._joined or await self._join(None)).refresh()

    async def call(self, call: Call, tool: str, given: Mapping[str, Any]) -> str:
        """Runs a tool, and returns its encoded result with any hints and roster changes."""
        values, format = arguments.checked(tool, given), self._settings.format
        if tool == "morse_register":
            Profile.checked(*map(values.get, ("role", "description", "skills")))
        operations = self._joined or await self._join(values.get("name"))
        me = Member(operations, self._settings, project=self._project)
        if call.client.harness and not self._has_harness:
            await operations.register(Profile(harness=call.client.harness))
            self._has_harness = True
        result: Shape = await getattr(self, tool)(me, call, **values)
        hints = call.hints + (self._hints.stopped() if me.stopped else [])
        result |= shapes.standing(me) | shapes.said(hint=" ".join(hints))
        text = shapes.encode(result, format)
        space = limits.RESULT_CHARS - _RESULT_MARGIN - len(text.encode())
        news, told = self._news.take(operations.roster, me.name, space)
        call.told |= told
        if gone := self._hints.departed(
            [operations.roster[name] for name in news.get("departed", ())]
        ):
            result["hint"] = " ".join([*hints, *gone])
        return shapes.encode(result | news, format) if news else text

    def lost(self, call: Call) -> None:
        """Undoes a call whose result never arrived, so that its mail and news come again."""
        self._news.take_back(call.told)
        call.told = {}
        if call.handover:
            call.handover.give_back()

    async def morse_register(
        self, me: Member, call: Call, name: str | None = None, **profile: Any
    ) -> Shape:
        await me.register(**profile)
        roster = await self._roster(me, call, fitting.ROSTER_BESIDE_MAIL, with_self=False)
        call.handover = me.handover(size=RESULT_PAGE - fitting.size(roster))
        mail = await me.inbox(handover=call.handover)
        call.hints += self._hints.mail(mail)
        call.hints += [] if roster else self._hints.first_to_arrive()
        own = self._operations.roster[me.name].tasks[:_MOST_NAMES]
        result = shapes.registered(me.name, self._room_name, roster, mail, asked_for=name)
        return result | shapes.said(your_tasks=list(own))

    async def morse_roster(self, me: Member, call: Call) -> Shape:
        await self._operations.refresh()
        roster = await self._roster(me, call, RESULT_PAGE, with_self=True)
        return {"room": self._room_name, "you": me.name, "agents": roster}

    async def morse_send(self, me: Member, call: Call, **values: Any) -> Shape:
        sent = await me.send(**values)
        call.hints += self._hints.sent(sent)
        return shapes.sent(sent)

    async def morse_reply(self, me: Member, call: Call, **values: Any) -> Shape:
        sent = await me.reply(**values)
        call.hints += self._hints.sent(sent)
        return shapes.sent(sent)

    async def morse_ask(
        self, me: Member, call: Call, timeout_seconds: float | None = None, **values: Any
    ) -> Shape:
        answer = await me.ask(**values, **self._park_arguments(me, call, timeout_seconds))
        call.hints += self._hints.answer(answer)
        return shapes.answer(answer)

    async def morse_wait(
        self,
        me: Member,
        call: Call,
        timeout_seconds: float | None = None,
        thread_id: str | None = None,
    ) -> Shape:
        parking = self._park_arguments(me, call, timeout_seconds)
        if thread_id is not None:
            answer = await me.wait_for_reply(thread_id, **parking)
            call.hints += self._hints.answer(answer)
            return shapes.answer(answer)
        ended = await me.park(**parking)
        call.hints += [] if me.stopped else self._hints.wake(ended)
        return shapes.wake(ended)

    async def morse_inbox(self, me: Member, call: Call) -> Shape:
        call.handover = me.handover(size=RESULT_PAGE)
        mail = await me.inbox(handover=call.handover)
        call.hints += self._hints.mail(mail)
        return {"messages": shapes.mail(mail), "count": len(mail)}

    async def morse_status(
        self, me: Member, call: Call, status: str, note: str | None = None
    ) -> Shape:
        others = await me.set_status(status, note)
        writers = await me.unread_from() if me.unread and names.key(status) == "done" else []
        result = shapes.status(status, others[:_MOST_NAMES], writers)
        call.hints += self._hints.status(
            result["status"], others_working=bool(others), has_mail=bool(writers)
        )
        return result

    async def morse_receipts(self, me: Member, call: Call, ids: list[int] | None = None) -> Shape:
        found = shapes.receipts(await me.receipts(ids))
        shown = fitting.first_that_fit(reversed(found), RESULT_PAGE)[::-1]
        if len(shown) < len(found):
            call.hints.append(f"{len(found) - len(shown)} older were left off: give fewer ids.")
        return {"receipts": shown}

    async def morse_thread(
        self, me: Member, call: Call, thread_id: str, message_id: int | None = None, offset: int = 0
    ) -> Shape:
        limits.checked_number("offset", offset, limits.LARGEST_ID)
        await self._operations.refresh()
        if message_id is not None:
            rest = await self._room.queries.message(message_id, thread_id=thread_id, offset=offset)
            shown = _page([rest])
            call.hints += self._hints.cut(shown, offset)
        else:
            found, total = await self._room.queries.thread_page(thread_id, offset)
            shown = _page(found)
            call.hints += self._hints.cut(shown)
            if offset + len(shown) < total:
                call.hints.append(f"For the later messages, give offset={offset + len(shown)}.")
        return {"messages": [shapes.logged(message) for message in shown]}

    async def morse_history(
        self, me: Member, call: Call, limit: int = 20, query: str | None = None
    ) -> Shape:
        chosen, span = Filter(query=query), latest(limit)
        await self._operations.refresh()
        found = await self._room.queries.messages(chosen, span, body_bytes=RESULT_PAGE)
        shown = _page(reversed(found))[::-1]
        call.hints += self._hints.cut(shown)
        if len(shown) < len(found):
            call.hints.append(f"Only the latest {len(shown)} fit. Narrow it with query.")
        return {"messages": [shapes.logged(message) for message in shown]}

    async def morse_task(self, me: Member, call: Call, action: str, **values: Any) -> Shape:
        if names.key(action) == "list":
            await self._operations.refresh()
        return await task_tool.call(me, self._room.queries, call.hints, action, **values)

    async def morse_mute(self, me: Member, call: Call, **values: Any) -> Shape:
        return shapes.muted((await me.mute(**values))[-_MOST_NAMES:])

    @property
    def _operations(self) -> MemberOperations:
        assert self._joined, "every tool runs after the join"
        return self._joined

    @property
    def _room_name(self) -> str:
        return self._operations.standing.room or self._room.given_name

    async def _join(self, name: str | None) -> MemberOperations:
        async with self._joining:
            if self._joined is None:
                await self._room.sign_in()
                name = self._settings.agent or name
                if name is None:
                    raise InputError('You have not joined. Call morse_register(name="…") first.')
                profile = self._settings.profile
                if self._project:
                    profile = locating.with_worktree(profile, self._project.folder)
                self._joined = await self._room.join(name, profile, follow_roster=True)
                self._news.catch_up(self._joined.roster)
            return self._joined

    async def _roster(self, me: Member, call: Call, space: int, *, with_self: bool) -> list[Shape]:
        call.told |= self._news.catch_up(self._operations.roster)
        everyone = [a for a in await self._room.queries.roster() if with_self or a.name != me.name]
        shown = fitting.roster([shapes.agent(agent) for agent in everyone], space)
        if len(shown) < len(everyone):
            call.hints.append(f"{len(everyone) - len(shown)} more agents did not fit.")
        return shown

    def _park_arguments(self, me: Member, call: Call, asked: float | None) -> dict[str, Any]:
        """Returns the timeout and the handover for a call that parks."""
        timeout = call.client.park_seconds(asked, self._settings)
        call.handover = me.handover(size=RESULT_PAGE)
        return {"timeout": timeout, "handover": call.handover}


def _page(messages: Iterable[Message]) -> list[Message]:
    """Returns the leading messages that fit in one result."""
    page, shown = Page(RESULT_PAGE), []
    for message in messages:
        if (fitted := page.fit(message)) is None:
            break
        shown.append(fitted)
    return shown
