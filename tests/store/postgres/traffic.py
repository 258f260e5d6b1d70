"""Counts the round trips and statements that pass between morse and PostgreSQL."""

import asyncio
import re
from collections import Counter

from tests.support import PATIENCE
from tests.support.proxy import Proxy

_READY_FOR_QUERY = re.compile(rb"Z\0\0\0\x05[ITE]")
_COMMAND_COMPLETE = re.compile(rb"(?s)C\0\0\0.[A-Z]{3}[A-Z 0-9]*\0")


class Traffic(Proxy):
    def __init__(self, cluster):
        super().__init__(cluster.port)
        self.counts, self.on_answer = Counter(), self._count

    def url_for(self, database):
        return database.replace(f"127.0.0.1:{self.port}", self.url.removeprefix("http://"))

    async def of(self, work):
        """Awaits `work`, and returns what passed meanwhile."""
        before = self.counts.copy()
        await work
        return self.counts - before

    async def of_a_wake(self, asker, expert, until_parked):
        """Returns what passes from an ask until the expert's park has ended."""
        park = asyncio.create_task(expert.wait(timeout=PATIENCE))
        await until_parked()
        asking = asyncio.create_task(asker.ask(expert.name, "Which port?", timeout=PATIENCE))
        counts = await self.of(park)
        await expert.reply(park.result()[0].thread_id, "8080")
        await asking
        return counts

    def _count(self, data):
        self.counts["round_trips"] += len(_READY_FOR_QUERY.findall(data))
        self.counts["statements"] += len(_COMMAND_COMPLETE.findall(data))
