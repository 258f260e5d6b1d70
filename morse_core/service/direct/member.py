"""Implements `interfaces.MemberOperations` on the store."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from morse_core import limits, names
from morse_core.errors import InputError, StoreError
from morse_core.service.direct import drafts, parking
from morse_core.service.direct.connection import BRIEF_PATIENCE_SECONDS
from morse_core.service.direct.operator import DirectOperator
from morse_core.service.direct.retries import once
from morse_core.service.direct.session import MemberSession
from morse_core.service.direct.tasks import DirectTasks
from morse_core.service.interfaces import MemberOperations
from morse_core.store.attention import mutes
from morse_core.store.mail import addressing, handovers, log, messages
from morse_core.store.members import agents, roster, sessions
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.text import one_line
from morse_core.types.agents import STATUSES, Agent, Profile
from morse_core.types.mail import Answer, Draft, HandoverKey, Message, Mute, Receipt, Sent, Wake
from morse_core.types.sessions import Standing

_RECENT_SENDS = 10


class DirectMember(MemberOperations):
    def __init__(self, session: MemberSession) -> None:
        self.session, self._connection = session, session.connection
        self.operator: DirectOperator = DirectOperator(session)
        self.tasks = DirectTasks(session)

    @property
    def standing(self) -> Standing:
        return self.session.standing

    @property
    def roster(self) -> Mapping[str, Agent]:
        return self.session.roster

    @property
    def is_closed(self) -> bool:
        return self.session.is_closed

    async def open(self) -> None:
        await self.session.open()

    async def refresh(self) -> None:
        with suppress(StoreError):
            if await self._has_joined():
                await self.session.transact(
                    lambda tx, me: None, is_change=False, patience=BRIEF_PATIENCE_SECONDS
                )

    async def register(self, profile: Profile) -> None:
        self.session.profile = profile.over(self.session.profile)
        await self.session.transact(lambda tx, me: agents.set_profile(tx, me, profile))

    async def send(
        self,
        to: Sequence[str] | None,
        body: str,
        *,
        subject: str | None = None,
        thread_id: str | None = None,
        reply_to: int | None = None,
        ask: bool = False,
        queue: bool = False,
        now: bool = False,
    ) -> Sent:
        if now:
            self.operator.check_may("cut in")
        thread = None if thread_id is None else names.thread_number(thread_id)
        if reply_to is not None:
            limits.checked_number("reply_to", reply_to, limits.LARGEST_ID)
        address = None if to is None else names.address(to)
        draft = Draft(address, body, subject, thread, reply_to, ask, queue, urgent=now)
        return await self.session.transact(drafts.prepare(self.session, draft))

    async def ask(
        self,
        to: Sequence[str],
        body: str,
        *,
        subject: str | None,
        seconds: float,
        handover: int,
        size: int | None,
    ) -> Answer:
        draft = Draft(names.address(to), body, subject, ask=True)
        question = once(drafts.prepare(self.session, draft))
        key = self._handover(handover, size)
        return cast(Answer, await parking.park(self.session, key, seconds, question=question))

    async def park(
        self, *, until_converged: bool, seconds: float, handover: int, size: int | None
    ) -> Wake:
        key = self._handover(handover, size)
        ended = await parking.park(self.session, key, seconds, until_converged=until_converged)
        return cast(Wake, ended)

    async def park_on(
        self, thread_id: str, *, seconds: float, handover: int, size: int | None
    ) -> Answer:
        thread, key = names.thread_number(thread_id), self._handover(handover, size)
        return cast(Answer, await parking.park(self.session, key, seconds, thread=thread))

    async def inbox(self, *, handover: int, size: int | None) -> list[Message]:
        key = self._handover(handover, size)
        return await self.session.transact(
            lambda tx, me: handovers.take(tx, me["id"], key), repeatable=True
        )

    def settle(self, handover: int, arrived: bool) -> None:
        self.session.settle(handover, arrived)

    async def set_status(self, status: str, note: str | None) -> list[Agent]:
        word = limits.checked_str("status", status).strip().lower()
        chosen = next((known for known in STATUSES if known == word), None)
        if chosen is None:
            raise InputError(
                f"'{one_line(status, 40)}' is not a status. Use one of: {', '.join(STATUSES)}."
            )
        limits.checked_text("note", note or "", limits.LINE_CHARS)

        def update(tx: Transaction, me: Row) -> list[Agent]:
            agents.set_status(tx, me, chosen, note)
            is_news = chosen != me["status"] and not me["is_operator"]
            convergence.after_change(tx, me["room_id"], is_news=is_news)
            online = roster.online(tx, me["room_id"])
            return [agent for agent in online if agent.still_working and agent.name != me["name"]]

        return await self.session.transact(update)

    async def unread_from(self) -> list[str]:
        def find(tx: Transaction, room_id: int) -> list[str]:
            me = agents.find(tx, room_id, self.standing.name)
            return handovers.unread_from(tx, me["id"]) if me else []

        return await self._connection.in_room(find)

    def take_loop(self) -> str | None:
        other, self.session.loop_with = self.session.loop_with, None
        return other

    async def receipts(self, ids: Sequence[int] | None) -> list[Receipt]:
        wanted = [int(limits.checked_number("An id", n, limits.LARGEST_ID)) for n in ids or ()]
        limits.checked_number("The number of ids", len(wanted), limits.RECEIPT_IDS)

        def find(tx: Transaction, room_id: int) -> list[Receipt]:
            for message_id in wanted:
                messages.thread_of(tx, room_id, message_id)
            me = agents.find(tx, room_id, self.standing.name) if ids is None else None
            return log.receipts(tx, log.recently_sent(tx, me, _RECENT_SENDS) if me else wanted)

        await self.refresh()
        return await self._connection.in_room(find)

    async def mute(
        self, *, minutes: float, sender: str | None, thread_id: str | None, agent: str | None
    ) -> list[Mute]:
        seconds = limits.checked_number("minutes", minutes, limits.MUTE_MINUTES) * 60
        if sender is None and thread_id is None:
            raise InputError("Nothing to mute. Give a sender, a thread, or both.")
        thread = None if thread_id is None else names.thread_number(thread_id)

        def put(tx: Transaction, me: Row) -> list[Mute]:
            def named(name: str) -> int:
                name, operator = names.agent_name(name), self.session.settings.operator
                return int(addressing.named(tx, me["room_id"], name, operator)["id"])

            owner = me["id"] if agent is None else named(agent)
            if owner != me["id"] and not me["is_operator"]:
                raise InputError("Only the operator can mute for another agent.")
            if thread is not None:
                messages.check_thread(tx, me["room_id"], thread)
            mutes.put(tx, owner, None if sender is None else named(sender), thread, seconds)
            return mutes.listed(tx, owner)

        return await self.session.transact(put)

    async def leave(self) -> None:
        if self.session.kind != "command":
            await self.session.close()
        elif await self._has_joined():  # its session is shared, and a later call brings it back
            await self.session.transact(sessions.end_command_presence)

    async def _has_joined(self) -> bool:
        """Returns whether the name is on the roster, so that a typo need create no agent."""
        if self.session.kind != "command":
            return True
        name = self.standing.name
        found = await self._connection.in_room(lambda tx, room_id: agents.find(tx, room_id, name))
        return bool(found and found["joined"])

    def _handover(self, number: int, size: int | None) -> HandoverKey:
        return HandoverKey(self.session.key.session_id, number, size)
