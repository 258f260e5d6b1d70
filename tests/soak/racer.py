"""One agent of the task race: `python -m tests.soak.racer NAME JOURNAL SEED`."""

import asyncio
import os
import random
import sys
from contextlib import suppress

from morse_core import InputError, Mailbox


def record(journal, name, event, task_id=0):
    """One unbuffered append, so that all processes' lines have one order and outlive a kill."""
    with open(journal, "ab", buffering=0) as file:
        file.write(f"{name} {event} {task_id}\n".encode())


async def race(name, journal, seed):
    dice, parent = random.Random(seed), os.getppid()

    async def work_on(task_id):
        await asyncio.sleep(dice.uniform(0, 0.05))
        if dice.random() < 0.1:
            record(journal, name, "dropping", task_id)
            await me.drop_task(task_id)
        else:
            record(journal, name, "finishing", task_id)
            await me.finish_task(task_id)
            record(journal, name, "finished", task_id)

    async def take():
        """Half of the tries are for one of the oldest, whatever its state."""
        if dice.random() < 0.5 or not (oldest := await box.tasks(limit=8)):
            return await me.take_task()
        with suppress(InputError):
            return await me.take_task(dice.choice(oldest).id)
        record(journal, name, "refused")
        return await me.take_task()

    async with Mailbox() as box:
        me = await box.join(name)
        record(journal, name, "up")
        sys.stdin.read()  # the start
        for task_id in next(agent.tasks for agent in await box.roster() if agent.name == name):
            record(journal, name, "resumed", task_id)
            await work_on(task_id)
        while os.getppid() == parent:
            if task := await take():
                record(journal, name, "took", task.id)
                await work_on(task.id)
            await me.wait(timeout=0 if task else 0.5)


if __name__ == "__main__":
    asyncio.run(race(*sys.argv[1:]))
