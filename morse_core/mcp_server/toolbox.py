"""The twelve tools for one connection, with no knowledge of the wire."""

import asyncio
import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from morse_core import limits
from morse_core.errors import InputError, MorseError
from morse_core.handover import TrackedHandover
from morse_core.harnesses.clients import Client
from morse_core.mailbox import Mailbox, station_of
from morse_core.mcp_server import arguments, fitting, shapes
from morse_core.mcp_server.deltas import Deltas, Told
from morse_core.mcp_server.hints import Hints
from morse_core.mcp_server.shapes import Shape
from morse_core.member import Member, seat_of
from morse_core.model import Message
from morse_core.rules.paging import RESULT_PAGE, Page
from morse_core.service.queries import View
from morse_core.settings import Profile
from morse_core.values import Filter, latest

_RESULT_MARGIN = 500
_MOST_NAMES = 200


@dataclasses.dataclass
class Call:
    """One tool call, with what must be undone if its result never arrives."""

    client: Client
    handover: TrackedHandover | None = None
    told: Told = dataclasses.field(default_factory=dict)
    hints: list[str] = dataclasses.field(default_factory=list)


class Toolbox:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox, self._settings = mailbox, station_of(mailbox).settings
        self._member: Member | None = None
        self._joining = asyncio.Lock()
        self._deltas = Deltas()
        self._hints = Hints(is_woken=self._settings.is_woken)

    async def start(self) -> None:
        """Joins at once if the name is fixed. Any trouble is told by the first call instead."""
        with suppress(MorseError):
            await self._join(None)

    async def call(self, call: Call, tool: str, given: Mapping[str, Any]) -> str:
        values, format = arguments.checked(tool, given), self._settings.format
        if tool == "morse_register":
            Profile.checked(*map(values.get, ("role", "description", "skills")))
        me = self._member or await self._join(values.get("name"))
        seat = seat_of(me)
        if call.client.harness and not seat.profile.harness:
            await seat.update(Profile(harness=call.client.harness))
        result: Shape = await getattr(self, tool)(me, call, **values)
        result |= shapes.said(unread=me.unread, hint=" ".join(call.hints))
        text = shapes.encode(result, format)
        room = limits.RESULT_CHARS - _RESULT_MARGIN - len(text.encode())
        news, told = self._deltas.news(seat.roster or {}, me.name, room)
        call.told |= told
        return shapes.encode(result | news, format) if news else text

    def lost(self, call: Call) -> None:
        self._deltas.take_back(call.told)
        call.told = {}
        if call.handover:
            call.handover.give_back()

    async def morse_register(
        self, me: Member, call: Call, name: str | None = None, **profile: Any
    ) -> Shape:
        await me.register(**profile)
        roster = await self._roster(me, call, fitting.ROSTER_BESIDE_MAIL, with_self=False)
        call.handover = seat_of(me).handover(RESULT_PAGE - fitting.size(roster))
        mail = await me.inbox(handover=call.handover)
        call.hints += self._hints.mail(mail)
        return shapes.registered(me.name, self._mailbox.room, roster, mail, asked_for=name)

    async def morse_roster(self, me: Member, call: Call) -> Shape:
        await seat_of(me).check_in()
        roster = await self._roster(me, call, RESULT_PAGE, with_self=True)
        return {"room": self._mailbox.room, "you": me.name, "agents": roster}

    async def morse_send(self, me: Member, call: Call, **values: Any) -> Shape:
        return shapes.sent(await me.send(**values))

    async def morse_reply(self, me: Member, call: Call, **values: Any) -> Shape:
        return shapes.sent(await me.reply(**values))

    async def morse_ask(
        self, me: Member, call: Call, timeout_seconds: float | None = None, **values: Any
    ) -> Shape:
        answer = await me.ask(**values, **self._parking(me, call, timeout_seconds))
        call.hints += self._hints.answer(answer)
        return shapes.answer(answer)

    async def morse_wait(
        self,
        me: Member,
        call: Call,
        timeout_seconds: float | None = None,
        thread_id: str | None = None,
    ) -> Shape:
        parking = self._parking(me, call, timeout_seconds)
        if thread_id is not None:
            answer = await me.wait_for_reply(thread_id, **parking)
            call.hints += self._hints.answer(answer)
            return shapes.answer(answer)
        mail = await me.wait(**parking)
        call.hints += self._hints.mail(mail) if mail else self._hints.empty_wait()
        return {"messages": shapes.mail(mail)}

    async def morse_inbox(self, me: Member, call: Call) -> Shape:
        call.handover = seat_of(me).handover(RESULT_PAGE)
        mail = await me.inbox(handover=call.handover)
        call.hints += self._hints.mail(mail)
        return {"messages": shapes.mail(mail), "count": len(mail)}

    async def morse_status(
        self, me: Member, call: Call, status: str, note: str | None = None
    ) -> Shape:
        others = await me.set_status(status, note)
        result = shapes.status(status, others[:_MOST_NAMES])
        call.hints += self._hints.status(result["status"], others_working=bool(others))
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
        await seat_of(me).check_in()
        if message_id is not None:
            shown = _page([await View(self._mailbox).rest_of(thread_id, message_id, offset)])
            call.hints += self._hints.cut(shown, offset)
        else:
            found, total = await View(self._mailbox).thread_page(thread_id, offset)
            shown = _page(found)
            call.hints += self._hints.cut(shown)
            if offset + len(shown) < total:
                call.hints.append(f"For the later messages, give offset={offset + len(shown)}.")
        return {"messages": [shapes.logged(message) for message in shown]}

    async def morse_history(
        self, me: Member, call: Call, limit: int = 20, query: str | None = None
    ) -> Shape:
        chosen, span = Filter(query=query), latest(limit)
        await seat_of(me).check_in()
        found = await View(self._mailbox).messages(chosen, span, body_bytes=RESULT_PAGE)
        shown = _page(reversed(found))[::-1]
        call.hints += self._hints.cut(shown)
        if len(shown) < len(found):
            call.hints.append(f"Only the latest {len(shown)} fit. Narrow it with query.")
        return {"messages": [shapes.logged(message) for message in shown]}

    async def morse_mute(self, me: Member, call: Call, **values: Any) -> Shape:
        return shapes.muted((await me.mute(**values))[-_MOST_NAMES:])

    async def _join(self, name: str | None) -> Member:
        async with self._joining:
            if self._member is None:
                name = self._settings.agent or name
                if name is None:
                    raise InputError('You have not joined. Call morse_register(name="…") first.')
                self._member = await self._mailbox.join(name, **self._settings.profile._asdict())
                seat = seat_of(self._member)
                seat.roster = {}
                await seat.check_in()
                self._deltas.catch_up(seat.roster)
            return self._member

    async def _roster(self, me: Member, call: Call, room: int, *, with_self: bool) -> list[Shape]:
        call.told |= self._deltas.catch_up(seat_of(me).roster or {})
        everyone = [a for a in await self._mailbox.roster() if with_self or a.name != me.name]
        shown = fitting.roster([shapes.agent(agent) for agent in everyone], room)
        if len(shown) < len(everyone):
            call.hints.append(f"{len(everyone) - len(shown)} more agents did not fit.")
        return shown

    def _parking(self, me: Member, call: Call, asked: float | None) -> dict[str, Any]:
        timeout = call.client.park_seconds(asked, self._settings)
        call.handover = seat_of(me).handover(RESULT_PAGE)
        return {"timeout": timeout, "handover": call.handover}


def _page(messages: Iterable[Message]) -> list[Message]:
    page, shown = Page(RESULT_PAGE), []
    for message in messages:
        if (fitted := page.fit(message)) is None:
            break
        shown.append(fitted)
    return shown
