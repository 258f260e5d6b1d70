"""One voice in a room: what an agent, a command or the person can do."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.handover import Handover, TrackedHandover, Unconfirmed
from morse_core.model import Agent, Answer, Message, Mute, Receipt, Sent
from morse_core.settings import Profile, Settings

if TYPE_CHECKING:
    from morse_core.service.interfaces import Participant

To = str | Iterable[str]
Mail = TypeVar("Mail", Answer, list[Message])


class Member:
    """Made by `Mailbox.join` or `Mailbox.acting_as`. Calls may overlap."""

    def __init__(
        self, participant: "Participant", settings: Settings, unconfirmed: Unconfirmed | None = None
    ) -> None:
        self._participant, self._settings = participant, settings
        self._unconfirmed = unconfirmed or Unconfirmed()

    @property
    def name(self) -> str:
        return self._participant.standing.name

    @property
    def unread(self) -> int:
        """How much mail was still waiting after the latest call."""
        return self._participant.standing.unread

    async def register(
        self,
        *,
        role: str | None = None,
        description: str | None = None,
        skills: str | Iterable[str] | None = None,
    ) -> None:
        """Updates the profile. What is not given stays as it is."""
        await self._call().register(Profile.checked(role, description, skills))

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
        return await self._call().send(
            names.listed(to),
            body,
            subject=subject,
            thread_id=thread_id,
            reply_to=reply_to,
            queue=queue,
        )

    async def reply(self, thread_id: str, body: str, *, to: To | None = None) -> Sent:
        """Writes on a thread: to the asker if an answer is owed, else to who wrote last."""
        limits.checked_str("thread_id", thread_id)
        recipients = None if to is None else names.listed(to)
        return await self._call().send(recipients, body, thread_id=thread_id)

    async def post_question(self, to: To, body: str, *, subject: str | None = None) -> Sent:
        """Files an ask without parking. `wait_for_reply` collects the answer."""
        return await self._call().send(names.listed(to), body, subject=subject, ask=True)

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
        seconds = self._settings.park_seconds(timeout)
        ask = partial(self._call().ask, names.listed(to), body, subject=subject, seconds=seconds)
        return await self._receive(ask, handover)

    async def wait(
        self, *, timeout: float | None = None, handover: Handover | None = None
    ) -> list[Message]:
        """Parks until mail comes. Empty only if the time ran out with nothing unread."""
        return list((await self._park(None, timeout, handover)).inbox)

    async def wait_for_reply(
        self, thread_id: str, *, timeout: float | None = None, handover: Handover | None = None
    ) -> Answer:
        """Resumes an ask. An answer that came meanwhile is returned at once."""
        return await self._park(limits.checked_str("thread_id", thread_id), timeout, handover)

    async def inbox(self, *, handover: Handover | None = None) -> list[Message]:
        """One page of unread mail, oldest first. `unread` says whether there is more."""
        return await self._receive(self._call().inbox, handover)

    def handover(self, *, size: int | None = None) -> Handover:
        """With a `size`, the mail is cut to fit that many bytes of a result."""
        return TrackedHandover(size, self._participant.settle)

    async def set_status(self, status: str, note: str | None = None) -> list[Agent]:
        """Sets `idle`, `working`, `blocked` or `done`. Returns who else is online and not done."""
        return await self._call().set_status(status, note)

    async def receipts(self, ids: Iterable[int] | None = None) -> list[Receipt]:
        """One for each recipient of these messages, by default the member's last ten."""
        if not isinstance(ids, Iterable | None):
            raise InputError("The ids must be a list.")
        return await self._call().receipts(None if ids is None else list(ids))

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
        return await self._call().mute(
            minutes=minutes, sender=sender, thread_id=thread_id, agent=agent
        )

    async def leave(self) -> None:
        """Goes offline now. The profile, status and mail stay for a return."""
        await self._call().leave()

    def _call(self) -> "Participant":
        """Any call shows that the results of earlier ones arrived."""
        self._unconfirmed.confirm()
        return self._participant

    async def _park(
        self, thread_id: str | None, timeout: float | None, handover: Handover | None
    ) -> Answer:
        seconds = self._settings.park_seconds(timeout)
        return await self._receive(partial(self._call().park, thread_id, seconds=seconds), handover)

    async def _receive(self, call: Callable[..., Awaitable[Mail]], given: Handover | None) -> Mail:
        handover = given or self.handover()
        if not isinstance(handover, TrackedHandover) or handover.settle != self._participant.settle:
            raise InputError(f"This handover is not {self.name}'s. Use the member's own.")
        handover.start()
        try:
            got = await call(handover=handover.number, size=handover.size)
        except BaseException:
            handover.finish("failure")
            raise
        has_mail = bool((got.reply or got.inbox) if isinstance(got, Answer) else got)
        handover.finish("mail" if has_mail else "no mail")
        if has_mail and given is None:
            self._unconfirmed.add(handover)
        return got
