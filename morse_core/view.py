"""A room as a person watches it: the overview, any stretch of the log, and word of each change."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import NamedTuple

from morse_core import limits, stalls
from morse_core.doorbell import Doorbell, NotYet
from morse_core.errors import MorseError
from morse_core.mailbox import Mailbox
from morse_core.member import Member
from morse_core.model import Agent, Counters, Message, Mute, Receipt
from morse_core.paging import RESULT_PAGE
from morse_core.settings import Profile
from morse_core.store import (
    agents,
    books,
    handovers,
    log,
    mutes,
    rooms,
    roster,
    seams,
    sessions,
    trouble,
)
from morse_core.store.books import Pulse
from morse_core.store.log import Filter, Span
from morse_core.store.rooms import RoomSummary
from morse_core.store.transaction import Transaction

__all__ = ["Desk", "Entry", "Filter", "Overview", "Pulse", "RoomSummary", "Span", "View", "beside"]

_BATCH = 200
_LOCK_PROBE_SECONDS = 0.5


class Entry(NamedTuple):
    message: Message
    receipts: list[Receipt]


class Overview(NamedTuple):
    room: str
    now: float
    agents: list[Agent]
    converged: bool
    stalls: list[stalls.Stall]
    counters: Counters
    pulse: Pulse


class View:
    """Only looks. It neither joins the room nor moves a receipt."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox = mailbox

    async def overview(self) -> Overview:
        await self.mailbox.sweep()

        def gather(tx: Transaction, room_id: int) -> Overview:
            everyone = roster.everyone(tx, room_id)
            return Overview(
                room=self.mailbox.room,
                now=tx.now.wall,
                agents=everyone,
                converged=stalls.has_converged(everyone),
                stalls=trouble.find(tx, room_id, everyone),
                counters=books.counters(tx, room_id),
                pulse=books.pulse(tx, room_id),
            )

        return (await self.mailbox.look(gather))._replace(room=self.mailbox.room)

    async def entries(
        self, chosen: Filter, span: Span, *, body_bytes: int | None = None
    ) -> list[Entry]:
        """A stretch of the log, oldest first. With `body_bytes`, long bodies come cut."""
        chosen = chosen._replace(query=limits.checked_query(chosen.query))

        def gather(tx: Transaction, room_id: int) -> list[Entry]:
            ids = log.ids(tx, room_id, chosen, span)
            receipts = _by_message(log.receipts(tx, ids))
            return [Entry(found, receipts[found.id]) for found in log.load(tx, ids, body_bytes)]

        return await self.mailbox.look(gather)

    async def messages(
        self, chosen: Filter, span: Span, *, body_bytes: int | None = None
    ) -> list[Message]:
        """As `entries`, without the receipts."""
        chosen = chosen._replace(query=limits.checked_query(chosen.query))
        return await self.mailbox.look(
            lambda tx, room_id: log.load(tx, log.ids(tx, room_id, chosen, span), body_bytes)
        )

    async def ids(self, chosen: Filter, span: Span) -> list[int]:
        """As `messages`, with only their ids."""
        chosen = chosen._replace(query=limits.checked_query(chosen.query))
        return await self.mailbox.look(lambda tx, room_id: log.ids(tx, room_id, chosen, span))

    async def extent(self) -> tuple[int, int]:
        """The ids of the room's first and last message, or zeros."""

        def gather(tx: Transaction, room_id: int) -> tuple[int, int]:
            first = log.ids(tx, room_id, Filter(), Span(1, after=0))
            return (first[0], log.ids(tx, room_id, Filter(), Span(1))[0]) if first else (0, 0)

        return await self.mailbox.look(gather)

    async def revision(self) -> object:
        """A value that stays the same for as long as nothing is written to the store."""
        written = await self.mailbox.database.run(trouble.revision)
        return self.mailbox.database.connection_number, written

    async def waiting(self, *, body_bytes: int | None = None) -> list[Entry]:
        """What waits for the person, oldest first: unread mail, and questions not yet answered."""
        person = self.mailbox.settings.operator

        def gather(tx: Transaction, room_id: int) -> list[Entry]:
            unread = log.ids(tx, room_id, Filter(agent=person, unread=True), Span(_BATCH))
            ids = {*unread, *trouble.questions_for(tx, room_id, person)}
            receipts = _by_message(log.receipts(tx, ids))
            return [Entry(found, receipts[found.id]) for found in log.load(tx, ids, body_bytes)]

        return await self.mailbox.look(gather)

    async def thread_page(self, thread_id: str, skip: int) -> tuple[list[Message], int]:
        """At least as much of a thread as fits one result, and how many messages it has."""

        def gather(tx: Transaction, room_id: int) -> tuple[list[Message], int]:
            ids = log.thread(tx, room_id, thread_id)
            return log.load(tx, ids[skip : skip + _BATCH], RESULT_PAGE), len(ids)

        return await self.mailbox.look(gather)

    async def receipts(self, ids: Iterable[int]) -> dict[int, list[Receipt]]:
        wanted = list(ids)
        return await self.mailbox.look(lambda tx, _: _by_message(log.receipts(tx, wanted)))

    async def rooms(self) -> list[RoomSummary]:
        return await self.mailbox.look(lambda tx, _: rooms.summaries(tx))

    async def mutes(self, name: str) -> list[Mute]:
        def gather(tx: Transaction, room_id: int) -> list[Mute]:
            agent = agents.find(tx, room_id, name)
            return mutes.listed(tx, agent["id"]) if agent else []

        return await self.mailbox.look(gather)

    async def follow(self, chosen: Filter, after: int) -> AsyncIterator[list[Entry]]:
        """Each batch of new messages, for ever."""
        database = self.mailbox.database
        bell = Doorbell(database.bells)
        session = sessions.Session("follower", bell.token, bell.started)
        connection = None

        def listen(tx: Transaction) -> None:
            if not sessions.is_open(tx, session):
                sessions.begin(tx, session, None)

        async def look(_expired: bool) -> list[Entry] | NotYet:
            nonlocal after, connection
            await database.connect()
            if connection not in (None, database.connection_number):
                after = 0  # another store, whose ids start again
            connection = database.connection_number
            bell.mend()
            await database.run(listen)
            await self.mailbox.sweep()
            return await self.entries(chosen, Span(_BATCH, after=after)) or NotYet()

        try:
            while True:
                batch = await bell.until(look)
                after = batch[-1].message.id
                yield batch
        finally:
            with suppress(MorseError):
                await database.run(lambda tx: sessions.end(tx, bell.token))
            bell.close()


class Desk:
    """The person at a dashboard: online while it is open, and what they type is conversation."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._seat = mailbox.seat(mailbox.settings.operator, "dashboard", Profile())
        self._database = mailbox.database
        self.member = Member(self._seat)
        self.bell = self._seat.bell
        """Rings after every commit to the store, once `attend` has succeeded."""

    async def attend(self) -> None:
        """Takes the seat, or takes it again after a reset. Writes nothing if all is in place."""
        await self._seat.check_in()

    async def check_writable(self) -> None:
        """Raises if the store is locked. Looking goes on working then, so nothing else shows it."""
        await self._database.run(trouble.take_write_lock, patience=_LOCK_PROBE_SECONDS)

    async def open(self, ids: Iterable[int]) -> None:
        """The person has opened these messages: those that were for them are read."""
        opened = list(ids)
        await self._seat.run(lambda tx, me: handovers.mark_read(tx, me["id"], opened))

    async def announce_mail(self) -> list[int]:
        """The person's mail that a bell or toast may tell of now, within the ceiling."""
        notice = await self._seat.run(
            lambda tx, me: seams.notice(tx, me, turn_ends=False, quote=False), polling=True
        )
        return list(notice.announced) if notice else []

    async def may_ring(self) -> bool:
        """Spends one of the person's six notices on something other than mail, if one is left."""
        return await self._seat.run(seams.spend_notice, polling=True)


def beside(mailbox: Mailbox, room: str | None = None) -> Mailbox:
    """Another connection to the same store: to `room`, or else to the same room."""
    other = Mailbox(room or mailbox.place.name, path=mailbox.path, environ=mailbox.settings.environ)
    if room is None:
        other.place = mailbox.place
    return other


def _by_message(receipts: list[Receipt]) -> defaultdict[int, list[Receipt]]:
    grouped: defaultdict[int, list[Receipt]] = defaultdict(list)
    for receipt in receipts:
        grouped[receipt.id].append(receipt)
    return grouped
