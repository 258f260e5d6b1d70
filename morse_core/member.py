"""One voice in a room: what an agent, a command or the person can do."""

from collections.abc import Callable, Iterable
from functools import partial

from morse_core import limits, names
from morse_core.errors import InputError, MorseError
from morse_core.handover import Handover
from morse_core.model import STATUSES, Agent, Answer, Message, Mute, Receipt, Sent
from morse_core.service.session import Seat
from morse_core.settings import Profile
from morse_core.store import (
    addressing,
    agents,
    filing,
    handovers,
    log,
    messages,
    mutes,
    parks,
    roster,
    sessions,
)
from morse_core.store.sqlite.doorbell import NotYet
from morse_core.store.transaction import Row, Transaction
from morse_core.text import one_line
from morse_core.values import Draft

_RECENT_SENDS = 10

To = str | Iterable[str]


class Member:
    """Made by `Mailbox.join` or `Mailbox.acting_as`. Calls may overlap."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._settings = seat.station.settings

    @property
    def name(self) -> str:
        return self._seat.name

    @property
    def unread(self) -> int:
        """How much mail was still waiting after the latest call."""
        return self._seat.unread

    async def register(
        self,
        *,
        role: str | None = None,
        description: str | None = None,
        skills: str | Iterable[str] | None = None,
    ) -> None:
        """Updates the profile. What is not given stays as it is."""
        await self._seat.update(Profile.checked(role, description, skills))

    async def send(
        self,
        to: To,
        body: str,
        *,
        subject: str | None = None,
        thread_id: str | None = None,
        reply_to: int | None = None,
        queue: bool = False,
    ) -> Sent:
        """Files a message exactly once, or raises and files nothing.

        `to` takes names, `skill:TAG` and `*`. With `queue`, a name need not have joined yet.
        """
        thread = None if thread_id is None else names.thread_number(thread_id)
        if reply_to is not None:
            limits.checked_number("reply_to", reply_to, limits.LARGEST_ID)
        draft = Draft(names.address(to), body, subject, thread, reply_to, queue=queue)
        return await self._seat.run(self._filing(draft))

    async def reply(self, thread_id: str, body: str, *, to: To | None = None) -> Sent:
        """Writes on a thread: to the asker if an answer is owed, else to who wrote last."""
        address = None if to is None else names.address(to)
        draft = Draft(address, body, thread=names.thread_number(thread_id))
        return await self._seat.run(self._filing(draft))

    async def post_question(self, to: To, body: str, *, subject: str | None = None) -> Sent:
        """Files an ask without parking. `wait_for_reply` collects the answer."""
        return await self._seat.run(self._filing(Draft(names.address(to), body, subject, ask=True)))

    async def ask(
        self,
        to: To,
        body: str,
        *,
        subject: str | None = None,
        timeout: float | None = None,
        handover: Handover | None = None,
    ) -> Answer:
        """Asks, and parks until the answer, other mail or the timeout."""
        question = self._filing(Draft(names.address(to), body, subject, ask=True))
        return await self._park(timeout, handover, question=question)

    async def wait(
        self, *, timeout: float | None = None, handover: Handover | None = None
    ) -> list[Message]:
        """Parks until mail comes. Empty only if the time ran out with nothing unread."""
        return list((await self._park(timeout, handover)).inbox)

    async def wait_for_reply(
        self, thread_id: str, *, timeout: float | None = None, handover: Handover | None = None
    ) -> Answer:
        """Resumes an ask. An answer that came meanwhile is returned at once."""
        return await self._park(timeout, handover, thread=names.thread_number(thread_id))

    async def inbox(self, *, handover: Handover | None = None) -> list[Message]:
        """One page of unread mail, oldest first. `unread` says whether there is more."""
        with self._seat.receiving(handover) as (receiver, hand):
            mail = await self._seat.run(lambda tx, me: handovers.take(tx, me["id"], hand))
            receiver.holds_mail = bool(mail)
        return mail

    def handover(self, *, size: int | None = None) -> Handover:
        """With a `size`, the mail is cut to fit that many bytes of a result."""
        return self._seat.handover(size)

    async def set_status(self, status: str, note: str | None = None) -> list[Agent]:
        """Sets `idle`, `working`, `blocked` or `done`. Returns who else is online and not done."""
        word = limits.checked_str("status", status).strip().lower()
        chosen = next((known for known in STATUSES if known == word), None)
        if chosen is None:
            raise InputError(
                f"'{one_line(status, 40)}' is not a status. Use one of: {', '.join(STATUSES)}."
            )
        limits.checked_text("note", note or "", limits.LINE_CHARS)

        def update(tx: Transaction, me: Row) -> list[Agent]:
            agents.set_status(tx, me, chosen, note)
            return roster.everyone(tx, me["room_id"])

        everyone = await self._seat.run(update)
        return [agent for agent in everyone if agent.still_working and agent.name != self.name]

    async def receipts(self, ids: Iterable[int] | None = None) -> list[Receipt]:
        """One for each recipient of these messages, by default the member's last ten."""
        if not isinstance(ids, Iterable | None):
            raise InputError("The ids must be a list.")
        wanted = [int(limits.checked_number("An id", n, limits.LARGEST_ID)) for n in ids or ()]
        limits.checked_number("The number of ids", len(wanted), limits.RECEIPT_IDS)

        def find(tx: Transaction, me: Row) -> list[Receipt]:
            for message_id in wanted:
                messages.thread_of(tx, me["room_id"], message_id)
            return log.receipts(
                tx, log.recently_sent(tx, me, _RECENT_SENDS) if ids is None else wanted
            )

        return await self._seat.run(find)

    async def mute(
        self,
        *,
        minutes: float,
        sender: str | None = None,
        thread_id: str | None = None,
        agent: str | None = None,
    ) -> list[Mute]:
        """Files a sender's or a thread's chatter with no notice; 0 minutes lifts that.

        The operator may do so for another `agent`. Returns the mutes in force.
        """
        seconds = limits.checked_number("minutes", minutes, limits.MUTE_MINUTES) * 60
        if sender is None and thread_id is None:
            raise InputError("Nothing to mute. Give a sender, a thread, or both.")
        thread = None if thread_id is None else names.thread_number(thread_id)

        def put(tx: Transaction, me: Row) -> list[Mute]:
            def named(name: str) -> int:
                name, operator = names.agent_name(name), self._settings.operator
                return int(addressing.named(tx, me["room_id"], name, operator)["id"])

            owner = me["id"] if agent is None else named(agent)
            if owner != me["id"] and not me["is_operator"]:
                raise InputError("Only the operator can mute for another agent.")
            if thread is not None:
                messages.check_thread(tx, me["room_id"], thread)
            mutes.put(tx, owner, None if sender is None else named(sender), thread, seconds)
            return mutes.listed(tx, owner)

        return await self._seat.run(put)

    async def leave(self) -> None:
        """Goes offline now. The profile, status and mail stay for a return."""
        if self._seat.kind == "command":  # others may share the seat, and a call brings it back
            await self._seat.run(sessions.stop_commanding)
        else:
            await self._seat.close()

    def _filing(self, draft: Draft) -> Callable[[Transaction, Row], Sent]:
        limits.checked_body(draft.body)
        subject = limits.checked_text("subject", draft.subject or "", limits.LINE_CHARS) or None
        draft, operator = draft._replace(subject=subject), self._settings.operator
        typed = self._seat.kind == "dashboard"
        return lambda tx, me: filing.file(tx, me, draft, operator=operator, typed=typed)

    async def _park(
        self,
        timeout: float | None,
        handover: Handover | None,
        *,
        thread: int | None = None,
        question: Callable[[Transaction, Row], Sent] | None = None,
    ) -> Answer:
        seconds = self._settings.park_seconds(timeout)
        with self._seat.receiving(handover) as (receiver, hand):
            park = parks.Park(hand, thread)

            def look_once(tx: Transaction, me: Row, expired: bool) -> Answer | parks.Held:
                # Asking and parking are one commit, which leaves the lock free for the answerer.
                if question and park.thread is None:
                    asked = park._replace(thread=question(tx, me).id)
                    return parks.look(tx, me, asked, expired=expired)
                return parks.look(tx, me, park, expired=expired)

            async def look(expired: bool) -> Answer | NotYet:
                nonlocal park
                found = await self._seat.run(partial(look_once, expired=expired), polling=True)
                if isinstance(found, Answer):
                    return found
                park = found.park
                return NotYet(found.look_again_in)

            try:
                answer = await self._seat.bell.until(look, seconds)
            except MorseError as error:
                if question and park.thread:
                    filed = f"The question had been filed as {names.thread_id(park.thread)}."
                    raise type(error)(f"{filed} Waiting on it failed: {error}") from error
                raise
            receiver.holds_mail = bool(answer.reply or answer.inbox)
        return answer


def seat_of(member: Member) -> Seat:
    """For morse's own modules, which need more than the public API."""
    return member._seat
