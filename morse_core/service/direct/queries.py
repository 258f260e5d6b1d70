"""Implements `interfaces.Queries` on the store."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from morse_core import limits, names
from morse_core.errors import InputError, LockedError, RefusedError, StoreError
from morse_core.rules import last_words
from morse_core.rules.paging import RESULT_PAGE
from morse_core.service.direct.requester import Requester
from morse_core.service.interfaces import Queries
from morse_core.store import rooms
from morse_core.store.attention import counters, mutes
from morse_core.store.mail import log, messages
from morse_core.store.members import agents, people
from morse_core.store.state import overview, unsettled
from morse_core.store.transaction import Transaction
from morse_core.store.upkeep import pruning
from morse_core.store.work import board, code, edits
from morse_core.text import one_line
from morse_core.types.agents import Agent
from morse_core.types.code import Changes, TaskCode
from morse_core.types.log import Entry, Extent, Filter, Found, IdRange, latest
from morse_core.types.mail import Counters, Message, Mute, Receipt
from morse_core.types.overview import Digest, LeftOff, Outlook, Overview, RoomSummary, Stall
from morse_core.types.tasks import Board, FileUse, Task

_BATCH = 200
_DAY_SECONDS = 86_400
_LOCK_PROBE_SECONDS = 0.5
_LONGEST_PREVIEW_BYTES = 10_000

T = TypeVar("T")


class DirectQueries(Queries):
    """A query that shows presence or receipts sweeps first, or the dead would pass for readers."""

    def __init__(self, requester: Requester) -> None:
        self._requester, self._connection = requester, requester.connection
        self._read = requester.connection.in_room

    async def rooms(self) -> list[RoomSummary]:
        return await self._connection.run(
            lambda tx: _summaries(tx, self._requester.visible_rooms(tx))
        )

    async def roster(self) -> list[Agent]:
        await self._connection.sweep()
        found = await self._read(overview.described_roster)
        return found if self._is_person else list(map(last_words.hide_in_agent, found))

    async def counters(self) -> Counters:
        return await self._read(counters.totals)

    async def overview(self, *, probe: bool = True) -> Overview:
        def gather(tx: Transaction) -> Overview:
            room = rooms.find(tx, self._connection.location)
            return self._as_seen(overview.gather(tx, room, self._requester.visible_rooms(tx)))

        await self._connection.sweep()
        found = await self._connection.run(gather)
        return await self._with_locked(found) if probe else found

    async def outlook(self, *, body_bytes: int) -> Outlook:
        limits.checked_number("body_bytes", body_bytes, _LONGEST_PREVIEW_BYTES)

        def gather(tx: Transaction) -> Outlook:
            room = rooms.find(tx, self._connection.location)
            visible = self._requester.visible_rooms(tx)
            return Outlook(
                self._as_seen(overview.gather(tx, room, visible)),
                _entries(tx, room.id, self._unread_ids(tx, room.id), max(1, body_bytes)),
                _summaries(tx, visible),
                unsettled.has_young_prompt(tx, {one.id for one in visible}),
            )

        await self._connection.sweep()
        return await self._connection.run(gather)

    async def locked(self) -> Stall | None:
        def revision(tx: Transaction) -> tuple[int, ...]:
            return tx.revision(self._connection.location.name)

        before = await self._connection.run(revision)
        try:
            await self._connection.run(lambda tx: tx.lock(), _LOCK_PROBE_SECONDS)
            await self._connection.database.upkeep.check_space()
        except LockedError:
            if before != await self._connection.run(revision):  # others write, so it is only busy
                return None
            upkeep = self._connection.database.upkeep
            holder = await upkeep.lock_holder(self._connection.location.name) or "another process"
            text = f"The store is locked by {holder}, so no mail can be sent"
        except StoreError as error:
            text = str(error)
        else:
            if not (text := self._connection.database.fault or ""):
                return None
        return Stall("locked", (), None, one_line(text), await self._connection.room_name())

    async def digest(self, within: float | None) -> Digest:
        def gather(tx: Transaction) -> Digest:
            room = rooms.find(tx, self._connection.location)
            if within is not None:
                since = tx.now.wall - limits.checked_number("The age", within)
            else:
                since = people.left_off(tx, room.id, self._person).at or tx.now.wall - _DAY_SECONDS
            whole = overview.digest(tx, room, self._requester.visible_rooms(tx), since)
            return whole._replace(overview=self._as_seen(whole.overview))

        await self._connection.sweep()
        found = await self._connection.run(gather)
        return found._replace(overview=await self._with_locked(found.overview))

    async def left_off(self) -> LeftOff:
        return await self._read(lambda tx, room_id: people.left_off(tx, room_id, self._person))

    async def everywhere(self, chosen: Filter, limit: int) -> list[Found]:
        room_of: dict[int, str] = {}

        def newest(tx: Transaction, _: int) -> list[int]:
            for room in self._requester.visible_rooms(tx):
                room_of.update(
                    dict.fromkeys(log.ids(tx, room.id, chosen, latest(limit)), room.name)
                )
            return sorted(sorted(room_of, reverse=True)[:limit])

        found = await self._in_pages(newest, _messages)
        return [Found(room_of[message.id], message) for message in found]

    async def entries(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Entry]:
        await self._connection.sweep()
        return await self._in_pages(
            partial(log.ids, chosen=chosen, span=span), _entries, body_bytes
        )

    async def messages(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Message]:
        return await self._in_pages(
            partial(log.ids, chosen=chosen, span=span), _messages, body_bytes
        )

    async def ids(self, chosen: Filter, span: IdRange) -> list[int]:
        return await self._read(lambda tx, room_id: log.ids(tx, room_id, chosen, span))

    async def message(
        self, message_id: int, *, thread_id: str | None = None, offset: int = 0
    ) -> Message:
        limits.checked_number("The message id", message_id, limits.LARGEST_ID)

        def find(tx: Transaction, room_id: int) -> Message:
            thread = messages.thread_of(tx, room_id, message_id)
            if thread_id is not None and names.thread_number(thread_id) != thread:
                right = names.thread_id(thread)
                raise InputError(f"Message {message_id} is on thread {right}. Give that.")
            return messages.load(tx, message_id)

        message = await self._read(find)
        limits.checked_number("offset", offset, len(message.body))
        return dataclasses.replace(message, body=message.body[offset:])

    async def thread(self, thread_id: str) -> list[Message]:
        return await self._in_pages(partial(log.thread, thread_id=thread_id), _messages)

    async def thread_page(self, thread_id: str, skip: int) -> tuple[list[Message], int]:
        def gather(tx: Transaction, room_id: int) -> tuple[list[Message], int]:
            ids = log.thread(tx, room_id, thread_id)
            return log.load(tx, ids[skip : skip + _BATCH], RESULT_PAGE), len(ids)

        return await self._read(gather)

    async def count(self, thread_id: str | None = None) -> int:
        await self._connection.sweep()
        if thread_id is None:
            return await self._read(lambda tx, room_id: pruning.count(tx, room_id, None)[0])
        return await self._read(lambda tx, room_id: len(log.thread(tx, room_id, thread_id)))

    async def receipts(self, ids: Sequence[int]) -> dict[int, list[Receipt]]:
        return await self._read(
            lambda tx, room_id: dict(_receipts(tx, messages.of_room(tx, room_id, ids)))
        )

    async def tasks(self, *, finished: bool, after: int, limit: int) -> list[Task]:
        limits.checked_number("A task's id", after, limits.LARGEST_ID)
        limits.checked_number("limit", limit, limits.UNFINISHED_TASKS)
        return await self._read(partial(board.page, finished=finished, after=after, limit=limit))

    async def board(self) -> Board:
        return await self._read(board.whole)

    async def board_revision(self) -> str:
        return await self._read(board.revision)

    async def task(self, task_id: int) -> Task:
        limits.checked_number("A task's id", task_id, limits.LARGEST_ID)
        return await self._read(partial(board.in_full, task_id=task_id))

    async def code(
        self, *, ids: Sequence[int] = (), landed_in: Sequence[str] = ()
    ) -> list[TaskCode]:
        for task_id in ids:
            limits.checked_number("A task's id", task_id, limits.LARGEST_ID)
        commits = list(filter(names.is_commit_id, landed_in))
        return await self._read(partial(code.of_tasks, ids=ids, landed_in=commits))

    async def bases(self) -> list[str]:
        return await self._read(code.bases)

    async def changes(self) -> list[Changes]:
        return [own for own, _ in (await self._read(code.changes)).values()]

    async def files(self, paths: Sequence[str] | None) -> list[FileUse]:
        return await self._read(partial(edits.uses, paths=paths))

    async def mutes(self, name: str) -> list[Mute]:
        def gather(tx: Transaction, room_id: int) -> list[Mute]:
            agent = agents.find(tx, room_id, name)
            return mutes.listed(tx, agent["id"]) if agent else []

        return await self._read(gather)

    async def waiting(self, *, body_bytes: int | None = None) -> list[Entry]:
        return await self._in_pages(self._unread_ids, _entries, body_bytes)

    async def extent(self) -> Extent:
        def gather(tx: Transaction, room_id: int) -> Extent:
            first, last = (log.ids(tx, room_id, Filter(), IdRange(1, after=at)) for at in (0, None))
            store = self._connection.database.edition
            edition = store, room_id, rooms.deleted(tx, room_id)
            return Extent(min(first, default=0), max(last, default=0), edition, store)

        return await self._read(gather)

    async def revision(self) -> tuple[int, ...]:
        written = await self._connection.run(lambda tx: tx.revision())
        return self._connection.database.edition, *written

    async def _in_pages(
        self,
        choose: Callable[[Transaction, int], list[int]],
        load: Callable[[Transaction, int, Sequence[int], int | None], list[T]],
        body_bytes: int | None = None,
    ) -> list[T]:
        """Loads the chosen messages a page to a transaction, so that others' work goes between."""

        def begin(tx: Transaction, room_id: int) -> tuple[int, list[T], list[log.Page]]:
            first, *rest = pages = log.pages(tx, choose(tx, room_id), body_bytes)
            if self._requester.remote and sum(page.size for page in pages) > limits.READ_CHARS:
                raise RefusedError(
                    f"The limit for one read through a server is {limits.READ_CHARS >> 20} MiB. "
                    "Ask for fewer messages, or use `morse export`."
                )
            return room_id, load(tx, room_id, first.ids, body_bytes), rest

        def load_page(tx: Transaction, page: log.Page) -> list[T]:
            return load(tx, room_id, page.ids, body_bytes)

        room_id, found, rest = await self._read(begin)
        for page in rest:
            found += await self._connection.run(partial(load_page, page=page))
        return found

    def _unread_ids(self, tx: Transaction, room_id: int) -> list[int]:
        return log.ids(tx, room_id, Filter(agent=self._person, unread=True), IdRange(_BATCH))

    def _as_seen(self, whole: Overview) -> Overview:
        return whole if self._is_person else last_words.hide(whole)

    @property
    def _is_person(self) -> bool:
        return self._requester.settings.agent is None

    @property
    def _person(self) -> str:
        return self._requester.settings.operator

    async def _with_locked(self, found: Overview) -> Overview:
        locked = await self.locked()
        return found._replace(stalls=[locked, *found.stalls]) if locked else found


def _summaries(tx: Transaction, visible: Iterable[rooms.Room]) -> list[RoomSummary]:
    named = {room.name for room in visible}
    return [summary for summary in rooms.summaries(tx) if summary.name in named]


def _messages(
    tx: Transaction, room_id: int, ids: Sequence[int], body_bytes: int | None
) -> list[Message]:
    return log.load(tx, ids, body_bytes)


def _entries(
    tx: Transaction, room_id: int, ids: Sequence[int], body_bytes: int | None
) -> list[Entry]:
    receipts = _receipts(tx, ids)
    found = log.load(tx, ids, body_bytes)
    firsts = [message.id for message in found if message.kind == "task"]
    tasks = {task.id: task for task in board.among(tx, room_id, firsts)} if firsts else {}
    return [Entry(message, receipts[message.id], tasks.get(message.id)) for message in found]


def _receipts(tx: Transaction, ids: Iterable[int]) -> defaultdict[int, list[Receipt]]:
    grouped: defaultdict[int, list[Receipt]] = defaultdict(list)
    for receipt in log.receipts(tx, ids):
        grouped[receipt.id].append(receipt)
    return grouped
