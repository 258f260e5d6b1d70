"""Keeping a store healthy: auditing, exporting, pruning and resetting, while agents work on."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial

from morse_core import names
from morse_core.mailbox import Mailbox, station_of
from morse_core.service.queries import View
from morse_core.store import audit as auditing
from morse_core.store import counters, log, pruning
from morse_core.store.sqlite import schema
from morse_core.store.sqlite.database import Database
from morse_core.store.transaction import Transaction
from morse_core.values import Entry, Filter, IdRange, Plan

_EXPORT_MESSAGES = 500
_EXPORT_BODY_BYTES = 16_384
_VACUUM_PAGES = 1000
# Longer than a waiting writer sleeps, so that each gets its turn between two batches.
_PAUSE_SECONDS = 0.012


async def audit(mailbox: Mailbox) -> list[str]:
    """What is wrong with the whole store, each with its remedy."""
    database = station_of(mailbox).database
    if damage := await database.run(auditing.damage):
        return [str(schema.corrupt(mailbox.path, damage[0]))]
    return [
        f"The books do not balance: {line}. No mail is affected; `morse export` and then "
        "`morse reset` start the room's counters afresh."
        for line in await database.run(auditing.miscounts)
    ]


async def count_messages(mailbox: Mailbox, thread_id: str | None) -> int:
    station = station_of(mailbox)
    if thread_id is not None:
        return len(await station.look(lambda tx, room_id: log.thread(tx, room_id, thread_id)))
    return (await station.look(lambda tx, room_id: pruning.count(tx, room_id, None)))[0]


async def stream(mailbox: Mailbox, thread_id: str | None) -> AsyncIterator[list[Entry]]:
    """Everything up to now, oldest first. A long body is fetched alone, to bound the memory."""
    view = View(mailbox)
    chosen = Filter(thread=None if thread_id is None else names.thread_number(thread_id))
    latest = await view.messages(chosen, IdRange(1), body_bytes=1)
    span = IdRange(_EXPORT_MESSAGES, before=latest[0].id + 1 if latest else 0, after=0)
    while batch := await view.entries(chosen, span, body_bytes=_EXPORT_BODY_BYTES):
        span = span._replace(after=batch[-1].message.id)
        if not any(entry.message.cut for entry in batch):
            yield batch
            continue
        for entry in batch:
            yield [entry._replace(message=await mailbox.message(entry.message.id))]


async def plan_prune(mailbox: Mailbox, age: float, *, retire: bool) -> Plan:
    def plan(tx: Transaction, room_id: int) -> Plan:
        cutoff = tx.now.wall - age
        count, up_to = pruning.count(tx, room_id, cutoff)
        gone = pruning.retirable(tx, room_id, cutoff) if retire else []
        return Plan(mailbox.room, count, 0, [agent["name"] for agent in gone], cutoff, up_to)

    return await _planned(mailbox, plan)


async def plan_reset(mailbox: Mailbox) -> Plan:
    def plan(tx: Transaction, room_id: int) -> Plan:
        count, up_to = pruning.count(tx, room_id, None)
        gone = [agent["name"] for agent in pruning.without_sessions(tx, room_id) if agent["joined"]]
        return Plan(mailbox.room, count, counters.unread_in_room(tx, room_id), gone, None, up_to)

    return await _planned(mailbox, plan)


async def carry_out(
    mailbox: Mailbox, plan: Plan, advance: Callable[[int], None] = lambda count: None
) -> tuple[int, int]:
    """Returns the messages deleted and the bytes freed. Each batch checks the rules afresh."""

    def finish(tx: Transaction, room_id: int) -> int:
        if plan.cutoff is None:
            return pruning.clear(tx, room_id)
        for agent in pruning.retirable(tx, room_id, plan.cutoff):
            if agent["name"] in plan.agents:
                pruning.retire(tx, agent)
        return 0

    station = station_of(mailbox)
    before, _ = await station.database.run(pruning.size)
    deleted, up_to = 0, plan.up_to
    while ids := await station.look(partial(pruning.delete_batch, cutoff=plan.cutoff, up_to=up_to)):
        deleted, up_to = deleted + len(ids), ids[-1]
        advance(len(ids))
        await asyncio.sleep(_PAUSE_SECONDS)
    deleted += await station.look(finish)
    return deleted, max(0, before - await _free_space(station.database))


async def _planned(mailbox: Mailbox, plan: Callable[[Transaction, int], Plan]) -> Plan:
    station = station_of(mailbox)
    await station.sweep()
    return await station.look(plan)


async def _free_space(database: Database) -> int:
    """In steps, since VACUUM would lock every agent out. Returns the store's size."""
    first = True
    while await database.run(partial(pruning.compact_index, first=first)):
        first = False
        await asyncio.sleep(_PAUSE_SECONDS)
    _, free_pages = await database.run(pruning.size)
    for _ in range(0, free_pages, _VACUUM_PAGES):
        await database.release_pages(_VACUUM_PAGES)
        await asyncio.sleep(_PAUSE_SECONDS)
    return (await database.run(pruning.size))[0]
