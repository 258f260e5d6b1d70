"""A room as a person watches it: the overview, any stretch of the log, and word of each change."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.mailbox import Mailbox, station_of
from morse_core.model import Message, Mute, Receipt
from morse_core.rules.paging import RESULT_PAGE
from morse_core.rules.stalls import has_converged
from morse_core.service.listening import listening
from morse_core.store import agents, counters, log, mutes, rooms, roster, sessions, stalls
from morse_core.store.sqlite.doorbell import NotYet
from morse_core.store.transaction import Transaction
from morse_core.values import Entry, Extent, Filter, IdRange, Overview, RoomSummary

_BATCH = 200


class View:
    """Only looks. It neither joins the room nor moves a receipt."""

    def __init__(self, mailbox: Mailbox) -> None:
        self.mailbox, self._station = mailbox, station_of(mailbox)

    async def overview(self) -> Overview:
        await self._station.sweep()

        def gather(tx: Transaction, room_id: int) -> Overview:
            everyone = roster.everyone(tx, room_id)
            return Overview(
                room=self.mailbox.room,
                now=tx.now.wall,
                agents=everyone,
                converged=has_converged(everyone),
                stalls=stalls.find(tx, room_id, everyone),
                counters=counters.totals(tx, room_id),
                pulse=counters.pulse(tx, room_id),
            )

        return (await self._station.look(gather))._replace(room=self.mailbox.room)

    async def entries(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Entry]:
        """A stretch of the log, oldest first. With `body_bytes`, long bodies come cut."""

        def gather(tx: Transaction, room_id: int) -> list[Entry]:
            ids = log.ids(tx, room_id, chosen, span)
            receipts = _by_message(log.receipts(tx, ids))
            return [Entry(found, receipts[found.id]) for found in log.load(tx, ids, body_bytes)]

        return await self._station.look(gather)

    async def messages(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Message]:
        """As `entries`, without the receipts."""
        return await self._station.look(
            lambda tx, room_id: log.read(tx, room_id, chosen, span, body_bytes)
        )

    async def ids(self, chosen: Filter, span: IdRange) -> list[int]:
        """As `messages`, with only their ids."""
        return await self._station.look(lambda tx, room_id: log.ids(tx, room_id, chosen, span))

    async def extent(self) -> Extent:
        def gather(tx: Transaction, room_id: int) -> Extent:
            first, last = (log.ids(tx, room_id, Filter(), IdRange(1, after=at)) for at in (0, None))
            edition = self._station.database.connection_number, room_id, rooms.deleted(tx, room_id)
            return Extent(*first, *last)._replace(edition=edition)

        return await self._station.look(gather)

    async def revision(self) -> object:
        """A value that stays the same for as long as nothing is written to the store."""
        written = await self._station.database.run(stalls.revision)
        return self._station.database.connection_number, written

    async def waiting(self, *, body_bytes: int | None = None) -> list[Entry]:
        """What waits for the person, oldest first: unread mail, and questions not yet answered."""
        person = self._station.settings.operator

        def gather(tx: Transaction, room_id: int) -> list[Entry]:
            unread = log.ids(tx, room_id, Filter(agent=person, unread=True), IdRange(_BATCH))
            ids = {*unread, *stalls.questions_for(tx, room_id, person)}
            receipts = _by_message(log.receipts(tx, ids))
            return [Entry(found, receipts[found.id]) for found in log.load(tx, ids, body_bytes)]

        return await self._station.look(gather)

    async def thread_page(self, thread_id: str, skip: int) -> tuple[list[Message], int]:
        """At least as much of a thread as fits one result, and how many messages it has."""

        def gather(tx: Transaction, room_id: int) -> tuple[list[Message], int]:
            ids = log.thread(tx, room_id, thread_id)
            return log.load(tx, ids[skip : skip + _BATCH], RESULT_PAGE), len(ids)

        return await self._station.look(gather)

    async def rest_of(self, thread_id: str, message_id: int, offset: int) -> Message:
        """A message with the first `offset` characters of its body left out."""
        message = await self.mailbox.message(message_id)
        if names.thread_number(thread_id) != names.thread_number(message.thread_id):
            raise InputError(f"Message {message_id} is on thread {message.thread_id}. Give that.")
        limits.checked_number("offset", offset, len(message.body))
        return dataclasses.replace(message, body=message.body[offset:])

    async def receipts(self, ids: Iterable[int]) -> dict[int, list[Receipt]]:
        wanted = list(ids)
        return await self._station.look(lambda tx, _: _by_message(log.receipts(tx, wanted)))

    async def rooms(self) -> list[RoomSummary]:
        return await self._station.look(lambda tx, _: rooms.summaries(tx))

    async def mutes(self, name: str) -> list[Mute]:
        def gather(tx: Transaction, room_id: int) -> list[Mute]:
            agent = agents.find(tx, room_id, name)
            return mutes.listed(tx, agent["id"]) if agent else []

        return await self._station.look(gather)

    async def follow(self, after: int, show: Callable[[list[Entry]], None]) -> None:
        """Shows each batch of new messages, until it is cancelled."""
        database = self._station.database
        connection = database.connection_number

        def listen(tx: Transaction) -> None:
            if not sessions.is_open(tx, follower.session):
                sessions.begin(tx, follower.session, None)

        async def look(_expired: bool) -> NotYet | None:
            nonlocal after, connection
            await follower.run(listen)
            if connection != database.connection_number:  # another store, whose ids start again
                after, connection = 0, database.connection_number
            await self._station.sweep()
            while batch := await self.entries(Filter(), IdRange(_BATCH, after=after)):
                after = batch[-1].message.id
                show(batch)
            return NotYet()

        async with listening(database, "follower") as follower:
            await follower.bell.until(look)


def beside(mailbox: Mailbox, room: str | None = None) -> Mailbox:
    """Another connection to the same store: to `room`, or else to the same room."""
    own = station_of(mailbox)
    other = Mailbox(
        room or own.place.name, path=mailbox.path, environ=own.settings.environ, clock=own.clock
    )
    if room is None:
        station_of(other).place = own.place
    return other


def _by_message(receipts: list[Receipt]) -> defaultdict[int, list[Receipt]]:
    grouped: defaultdict[int, list[Receipt]] = defaultdict(list)
    for receipt in receipts:
        grouped[receipt.id].append(receipt)
    return grouped
