"""What a harness's hooks tell the room: a turn starts, a turn ends, the agent sits idle.

None of this reads mail. It only announces, through the one gate.
"""

from collections.abc import Callable
from typing import TypeVar

from morse_core import names
from morse_core.errors import StoreError
from morse_core.mailbox import Mailbox, station_of
from morse_core.rules.notices import Notice
from morse_core.service.listening import listening
from morse_core.store import agents, notices, parks, rooms, sessions
from morse_core.store.sqlite.doorbell import NotYet
from morse_core.store.transaction import Row, Transaction
from morse_core.values import HandoverKey

T = TypeVar("T")


class Turns:
    """`quote=False` is for a channel that shows text as the user's words: it only nudges."""

    def __init__(self, mailbox: Mailbox, name: str) -> None:
        self._station, self._name = station_of(mailbox), names.agent_name(name)

    async def start(self, *, quote: bool = True) -> Notice | None:
        def begin(tx: Transaction, me: Row) -> Notice | None:
            notices.set_idle(tx, me, idle=False)
            return notices.notice(tx, me, turn_ends=False, quote=quote)

        return await self._run(begin)

    async def end(self, *, quote: bool = True) -> Notice | None:
        """A notice continues the turn. With none, the agent is idle."""

        def finish(tx: Transaction, me: Row) -> Notice | None:
            notice = notices.notice(tx, me, turn_ends=True, quote=quote)
            notices.set_idle(tx, me, idle=notice is None)
            return notice

        await self._come_back()
        return await self._run(finish)

    async def set_idle(self, idle: bool) -> None:
        """For the moments at which a harness can say this but cannot be given a notice."""
        await self._come_back()
        await self._run(lambda tx, me: notices.set_idle(tx, me, idle=idle))

    async def abandon_parks(self, since: float | None) -> None:
        """For a harness that drops a parked call without telling the server.

        If it is known when that call began, the mail that it has taken is offered again.
        """

        def abandon(tx: Transaction, me: Row) -> None:
            parks.abandon(tx, me, "holder")
            if since is not None:
                notices.offer_again(tx, me, since)

        await self._run(abandon)

    async def is_held(self) -> bool:
        """Whether a live server holds the name, so that the agent has its tools."""
        return bool(await self._run(sessions.holder))

    async def tell(self, notice: Notice | None, deliver: Callable[[str], object]) -> None:
        """Hands over a notice's text, if there is a notice. One that fails is retracted."""
        if notice is None:
            return
        try:
            deliver(notice.text(shell=self._station.settings.uses_shell))
        except Exception:
            await self.retract(notice)
            raise

    async def retract(self, notice: Notice) -> None:
        """The notice could not be delivered, so its mail is due again."""
        await self._run(lambda tx, me: notices.retract(tx, me, notice))

    async def wake(
        self, *, quote: bool = True, on_trouble: Callable[[StoreError], object] = lambda _: None
    ) -> Notice | None:
        """Waits until the agent is idle and mail is due. Meanwhile an idle agent shows as parked.

        An agent has one waker: a newer one makes this return `None`.
        """
        was_idle = False

        def look_once(tx: Transaction) -> tuple[Notice | NotYet | None, bool]:
            session = waker.session
            me = agents.ensure(tx, rooms.enter(tx, self._station.place).id, self._name)
            if not sessions.bury_own(tx, me["id"], session.token):
                sessions.begin(tx, session, me)
                if was_idle:  # the room was reset, and an idle harness will not say so again
                    notices.set_idle(tx, me, idle=True)
            me = agents.get(tx, me["id"])
            return notices.wake(tx, me, HandoverKey(session.token, 0, None), quote=quote), bool(
                me["idle"]
            )

        async def look(_expired: bool) -> Notice | NotYet | None:
            nonlocal was_idle
            try:
                found, was_idle = await waker.run(look_once)
            except StoreError as error:  # a locked or full store must not leave the agent deaf
                on_trouble(error)
                return NotYet()
            return found

        async with listening(self._station.database, "waker") as waker:
            return await waker.bell.until(look)

    async def _come_back(self) -> None:
        """With no server, an agent goes offline in a long turn, and could then not be woken."""
        settings = self._station.settings
        if settings.uses_shell and settings.is_woken:
            await self._station.borrow(self._name).check_in()

    async def _run(self, work: Callable[[Transaction, Row], T]) -> T | None:
        def as_agent(tx: Transaction, room_id: int) -> T | None:
            me = agents.find(tx, room_id, self._name)
            if me is None or me["is_operator"]:
                return None
            sessions.bury_own(tx, me["id"], None)
            return work(tx, me)

        return await self._station.look(as_agent) if self._station.database.path.exists() else None
