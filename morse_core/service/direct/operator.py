"""Implements `interfaces.Operator` on the store."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from morse_core import limits, names
from morse_core.errors import InputError, NotFoundError
from morse_core.service.direct import drafts
from morse_core.service.direct.retries import once
from morse_core.service.direct.session import MemberSession
from morse_core.service.interfaces import Operator
from morse_core.store import rooms
from morse_core.store.attention import notices
from morse_core.store.mail import addressing, handovers
from morse_core.store.members import agents, people, roster, steering
from morse_core.store.state import convergence, stalls
from morse_core.store.transaction import Row, Transaction
from morse_core.store.upkeep import pruning
from morse_core.store.work import reviews
from morse_core.text import one_line
from morse_core.types.mail import Draft, Resumed

_RESUMED = "You are resumed. Carry on."
_DISCARDED = (
    "Your work that had not landed was discarded, and your worktree starts again from {base}. "
    "Do not redo it unless you are asked to."
)
_DISMISSED = "This question was dismissed, with no answer. It grants nothing."

T = TypeVar("T")


class DirectOperator(Operator):
    def __init__(self, session: MemberSession) -> None:
        self._session = session

    def check_may(self, act: str) -> None:
        """Raises an error if the member is an agent. `act` says what it tried to do."""
        name, operator = self._session.standing.name, self._session.settings.operator
        agent = None if self._session.is_operator else name
        names.check_is_person(act, agent, operator, "Send a message, or ask the operator.")

    async def stop(self, to: Sequence[str], note: str | None) -> list[str]:
        note = limits.checked_text("note", note or "", limits.LINE_CHARS).strip() or None

        def stop(tx: Transaction, me: Row) -> list[str]:
            found = self._agents(tx, me, to)
            for agent in found:
                steering.stop(tx, agent, me["name"], note)
            return [agent["name"] for agent in found]

        return await self._do("stop an agent", stop)

    async def resume(self, to: Sequence[str], text: str | None) -> Resumed:
        def resume(tx: Transaction, me: Row) -> Resumed:
            found = self._agents(tx, me, to)
            lifted = [a["name"] for a in found if steering.resume(tx, a, f"by {me['name']}")]
            told = [agent["name"] for agent in found] if text else lifted
            subject = "Resumed" if text and told == lifted else None  # the text may not say so
            draft = Draft(
                names.Address(tuple(told)), text or _RESUMED, subject=subject, wakes=tuple(lifted)
            )
            return Resumed(lifted, drafts.prepare(self._session, draft)(tx, me) if told else None)

        return await self._do("resume an agent", resume)

    async def retire(self, name: str) -> str:
        def retire(tx: Transaction, me: Row) -> str:
            (agent,) = self._agents(tx, me, [names.agent_name(name)])
            if roster.presence(tx, agent) != "offline":
                raise InputError(
                    f"{agent['name']} is online. End it first; for an agent that uses commands, "
                    f"run: morse leave --as {agent['name']}"
                )
            pruning.retire(tx, agent)
            convergence.after_change(tx, me["room_id"], is_news=agent["status"] != "done")
            return str(agent["name"])

        return await self._do("retire an agent", retire)

    async def discard(self, name: str, base: str) -> list[int]:
        def discard(tx: Transaction, me: Row) -> list[int]:
            ids = reviews.discard(tx, me["room_id"], names.branch_of(names.agent_name(name)))
            if (agent := agents.find(tx, me["room_id"], name)) and agent["joined"]:
                text = _DISCARDED.format(base=one_line(base, limits.LINE_CHARS))
                drafts.prepare(self._session, Draft(names.Address((agent["name"],)), text))(tx, me)
            return ids

        return await self._do("discard work", discard)

    async def dismiss(self, need: str, room: str | None = None) -> None:
        wanted = names.key(limits.checked_text("id", need, limits.DESCRIPTION_CHARS))

        def dismiss(tx: Transaction, me: Row) -> None:
            visible = {names.key(r.name): r.id for r in self._session.requester.visible_rooms(tx)}
            room_id = visible.get(names.key(room), 0) if room else me["room_id"]
            tx.lock(room if room_id else None)
            for question in stalls.questions(tx, room_id):
                if question.id == wanted:
                    answer = Draft(
                        names.Address((question.message.sender,)),
                        _DISMISSED,
                        thread=question.message.id,
                    )
                    person = people.ensure(tx, room_id, me["name"])
                    drafts.prepare(self._session, answer)(tx, person)
                    return
            current = stalls.every(tx, room_id, roster.everyone(tx, room_id))
            stall = next((one for one in current if names.key(one.id) == wanted), None)
            if stall is None:
                raise NotFoundError(
                    f"Nothing with the id '{one_line(need, 60)}' needs you in that room. "
                    "`morse status` lists the ids."
                )
            stalls.dismiss(tx, room_id, stall, {one.id for one in current})

        await self._do("dismiss", dismiss)

    async def mark_read(self, ids: Sequence[int]) -> None:
        await self._do("mark mail read", lambda tx, me: handovers.mark_read(tx, me["id"], ids))

    async def mark_all_read(self) -> int:
        return await self._do(
            "mark mail read", lambda tx, me: handovers.mark_all_read(tx, me["id"])
        )

    async def mark_left_off(self, message_id: int) -> None:
        await self._do("mark the log", lambda tx, me: people.mark_left_off(tx, me, message_id))

    async def announce_mail(self) -> list[int]:
        notice = await self._do(
            "take alerts",
            lambda tx, me: notices.notice(tx, me, turn_ends=False, quote=False),
            polling=True,
        )
        return list(notice.announced) if notice else []

    async def spend_notice(self) -> bool:
        return await self._do("take alerts", notices.spend_notice, polling=True)

    async def _do(
        self, act: str, work: Callable[[Transaction, Row], T], *, polling: bool = False
    ) -> T:
        """Runs `work` as the person, once it is known that the member is a person."""
        self.check_may(act)
        return await self._session.transact(once(work) if polling else work, polling=polling)

    def _agents(self, tx: Transaction, me: Row, to: Sequence[str]) -> list[Row]:
        """Returns the agents that an address names. Naming a person is an error."""
        operator = self._session.settings.operator
        found = addressing.resolve(
            tx, me, names.address(to), operator=operator, ask=False, queue=False
        )
        if person := next((row for row in found if row["is_operator"]), None):
            raise InputError(f"'{person['name']}' is a person. Name an agent.")
        if not found:
            raise NotFoundError(f"No agent has joined {rooms.name(tx, me['room_id'])}.")
        return found
