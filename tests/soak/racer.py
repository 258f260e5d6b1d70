"""One agent of the task race: `python -m tests.soak.racer NAME JOURNAL SEED`."""

import asyncio
import os
import random
import sys
from contextlib import suppress
from functools import partial

from morse_core import InputError, Mailbox
from morse_core.errors import LockedError


def record(journal, name, event, task_id=0):
    """One unbuffered append, so that all processes' lines have one order and outlive a kill."""
    with open(journal, "ab", buffering=0) as file:
        file.write(f"{name} {event} {task_id}\n".encode())


async def until_unlocked(journal, name, call, *arguments, **options):
    """SQLite's lock has no queue, so a writer can lose it for 10 s. That call changed nothing."""
    while True:
        try:
            return await call(*arguments, **options)
        except LockedError:
            record(journal, name, "locked_out")


async def race(name, journal, seed):
    dice, parent = random.Random(seed), os.getppid()
    do = partial(until_unlocked, journal, name)

    async def work_on(task_id):
        await asyncio.sleep(dice.uniform(0, 0.05))
        if dice.random() < 0.1:
            record(journal, name, "dropping", task_id)
            await do(me.drop_task, task_id)
        else:
            record(journal, name, "finishing", task_id)
            await do(me.finish_task, task_id)
            record(journal, name, "finished", task_id)

    async def take():
        """Half of the tries are for one of the oldest, whatever its state."""
        if dice.random() < 0.5 or not (oldest := await box.tasks(limit=8)):
            return await do(me.take_task)
        with suppress(InputError):
            return await do(me.take_task, dice.choice(oldest).id)
        record(journal, name, "refused")
        return await do(me.take_task)

    async with Mailbox() as box:
        me = await do(box.join, name)
        record(journal, name, "up")
        sys.stdin.read()  # the start
        for task_id in next(agent.tasks for agent in await box.roster() if agent.name == name):
            record(journal, name, "resumed", task_id)
            await work_on(task_id)
        while os.getppid() == parent:
            if task := await take():
                record(journal, name, "took", task.id)
                await work_on(task.id)
            await do(me.wait, timeout=0 if task else 0.5)


if __name__ == "__main__":
    asyncio.run(race(*sys.argv[1:]))
