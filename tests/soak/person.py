"""The operator, who stops one agent after another and resumes each with a message."""

import asyncio
import itertools

from morse_core import Mailbox, MorseError
from tests.soak.checker import Told


class Person:
    def __init__(self, env, names, record, dice):
        self.env, self.names, self.record, self.dice = env, names, record, dice
        self.numbers = itertools.count()

    def run(self, stops_due, until):
        asyncio.run(self._run(stops_due, until))

    def all_tasks(self):
        return asyncio.run(self._all_tasks())

    async def _run(self, stops_due, until):
        async with Mailbox(environ=self.env) as box:
            me = box.acting_as()
            while not until():
                if self.record.counts["stops"] < stops_due():
                    await self._stop_and_resume(me, self.dice.choice(self.names))
                await asyncio.sleep(0.05)

    async def _stop_and_resume(self, me, name):
        note = f"stop {next(self.numbers)}"
        if await self._outcome(me.stop(name, note=note)) == "filed":
            self.record.stops[name] = note
        await asyncio.sleep(self.dice.uniform(0.1, 1.5))
        self.record.stops.pop(name, None)
        outcome = None
        while outcome != "filed" and not (outcome and self.record.errors):
            text = f"resume {next(self.numbers)}"
            outcome = await self._outcome(me.resume(name, text))
            self.record.tell(Told(text, (name,), outcome))
        self.record.count("stops")

    async def _outcome(self, call):
        await asyncio.to_thread(self.record.unpaused.wait)
        try:
            await call
        except MorseError as error:
            return self.record.outcome_of(str(error))
        return "filed"

    async def _all_tasks(self):
        async with Mailbox(environ=self.env) as box:
            found = []
            while page := await box.tasks(finished=True, after=found[-1].id if found else 0):
                found += page
            return found
