"""`interfaces.Maintenance`, on a local store."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial

from morse_core.errors import InputError
from morse_core.service.local.client import once
from morse_core.service.local.connection import Connection
from morse_core.settings import full_path
from morse_core.store import audit, counters, pruning, rooms, steering
from morse_core.store.sqlite import backups, schema
from morse_core.store.transaction import Transaction
from morse_core.values import Deleted, Plan, Restored

_VACUUM_PAGES = 1000
# Longer than a waiting writer sleeps, so that each gets its turn between two batches.
_PAUSE_SECONDS = 0.012


class LocalMaintenance:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def audit(self) -> list[str]:
        if damage := await self._connection.run(audit.damage):
            return [str(schema.corrupt(self._connection.database.path, damage[0]))]
        return [
            f"The counters do not balance: {line}. No mail is affected; `morse export` and then "
            "`morse reset` start the room's counters afresh."
            for line in await self._connection.run(audit.miscounts)
        ]

    async def back_up(self, file: str) -> int:
        store = self._connection.database.path
        if not store.exists():
            raise InputError(f"There is no store at {store} to back up.")
        return await asyncio.to_thread(backups.back_up, store, full_path(file))

    async def restore(self, file: str) -> Restored:
        database = self._connection.database
        count, kept = await asyncio.to_thread(
            backups.restore, database.path, full_path(file), database.clock
        )
        await self._connection.run(steering.check_all_markers)
        return Restored(count, str(kept) if kept else None)

    async def plan_prune(self, age: float, *, retire: bool) -> Plan:
        def plan(tx: Transaction) -> Plan:
            room, cutoff = rooms.find(tx, self._connection.location), tx.now.wall - age
            count, up_to = pruning.count(tx, room.id, cutoff)
            gone = pruning.retirable(tx, room.id, cutoff) if retire else []
            return Plan(room.name, count, 0, [agent["name"] for agent in gone], cutoff, up_to)

        await self._connection.sweep()
        return await self._connection.run(plan)

    async def plan_reset(self) -> Plan:
        def plan(tx: Transaction) -> Plan:
            room = rooms.find(tx, self._connection.location)
            count, up_to = pruning.count(tx, room.id, None)
            gone = [a["name"] for a in pruning.removable(tx, room.id) if a["joined"]]
            return Plan(room.name, count, counters.unread_in_room(tx, room.id), gone, None, up_to)

        await self._connection.sweep()
        return await self._connection.run(plan)

    async def carry_out(self, plan: Plan) -> AsyncGenerator[Deleted, None]:
        def finish(tx: Transaction, room_id: int) -> int:
            if plan.cutoff is None:
                return pruning.clear(tx, room_id)
            for agent in pruning.retirable(tx, room_id, plan.cutoff):
                if agent["name"] in plan.agents:
                    pruning.retire(tx, agent)
            return 0

        before, _ = await self._connection.run(pruning.size)
        batch = partial(pruning.delete_batch, cutoff=plan.cutoff, up_to=plan.up_to)
        while ids := await self._connection.in_room(batch):
            batch = partial(batch, up_to=ids[-1])
            yield Deleted(len(ids), 0)
            await asyncio.sleep(_PAUSE_SECONDS)
        late = await self._connection.in_room(once(finish))
        yield Deleted(late, max(0, before - await self._free_space()))

    async def _free_space(self) -> int:
        """In steps, since VACUUM would lock every agent out. Returns the store's size."""
        run, first = self._connection.run, True
        while await run(partial(pruning.compact_index, first=first)):
            first = False
            await asyncio.sleep(_PAUSE_SECONDS)
        _, free_pages = await run(pruning.size)
        for _ in range(0, free_pages, _VACUUM_PAGES):
            await self._connection.database.release_pages(_VACUUM_PAGES)
            await asyncio.sleep(_PAUSE_SECONDS)
        return (await run(pruning.size))[0]
