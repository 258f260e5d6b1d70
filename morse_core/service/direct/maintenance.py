"""Implements `interfaces.Maintenance` on the store."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from morse_core.config.settings import full_path
from morse_core.service.direct.connection import Connection
from morse_core.service.direct.retries import once
from morse_core.service.interfaces import Maintenance
from morse_core.store import rooms
from morse_core.store.access import grants, requests, tokens
from morse_core.store.attention import counters
from morse_core.store.engines.interface import PAUSE_SECONDS
from morse_core.store.members import agents, steering
from morse_core.store.transaction import Transaction
from morse_core.store.upkeep import audit, pruning
from morse_core.store.work import code, reviews
from morse_core.types.code import Changes, Finding
from morse_core.types.upkeep import Deleted, Plan, Restored


class DirectMaintenance(Maintenance):
    def __init__(self, connection: Connection) -> None:
        self._connection, self._upkeep = connection, connection.database.upkeep

    async def audit(self) -> list[str]:
        if damage := await self._upkeep.damage():
            return [damage]
        return [
            f"The counters do not balance: {line}. No mail is affected; `morse export` and then "
            "`morse reset` start the room's counters afresh."
            for line in await self._connection.run(audit.miscounts)
        ]

    async def back_up(self, file: str) -> int:
        return await self._upkeep.back_up(full_path(file))

    async def restore(self, file: str) -> Restored:
        count, kept = await self._upkeep.restore(full_path(file))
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
            tokens.forget_expired(tx)
            requests.erase(tx, rooms.find(tx, self._connection.location).name)
            if plan.cutoff is None:
                grants.remember_people(tx)
                return pruning.clear(tx, room_id)
            planned = set(plan.agents)
            for agent in pruning.retirable(tx, room_id, plan.cutoff):
                if agent["name"] in planned:
                    pruning.retire(tx, agent)
            return 0

        before = await self._upkeep.size()
        batch = partial(pruning.delete_batch, cutoff=plan.cutoff, up_to=plan.up_to)
        while ids := await self._connection.in_room(batch, is_change=True):
            batch = partial(batch, up_to=ids[-1])
            yield Deleted(len(ids), 0)
            await asyncio.sleep(PAUSE_SECONDS)
        late = await self._connection.in_room(once(finish), is_change=True)
        await self._upkeep.free_space()
        yield Deleted(late, max(0, before - await self._upkeep.size()))

    async def record_findings(self, findings: Sequence[Finding]) -> None:
        await self._connection.in_room(
            partial(reviews.record_findings, findings=findings), is_change=True
        )

    async def record_changes(self, changes: Sequence[Changes], gone: Sequence[str]) -> None:
        def record(tx: Transaction, room_id: int) -> None:
            for name, own in (
                *((own.agent, own) for own in changes),
                *((name, None) for name in gone),
            ):
                if agent := agents.find(tx, room_id, name):
                    code.record_changes(tx, agent, own)

        await self._connection.in_room(record)
