"""What the tests of landing share: a fleet file, and a gate at which a landing can be held."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import psutil

from morse_core.config.location import FLEET_FILE
from tests.support.waiting import eventually

FAILS_ON_BAD = "echo checking; [ ! -e bad ]"


def fleet(shop, **commands):
    shop.write({FLEET_FILE: "".join(f"{k} = {json.dumps(v)}\n" for k, v in commands.items())})


async def land(shop, *targets, **options):
    """Lands tasks and names, or with none of them all the finished work."""
    named = [getattr(target, "id", target) for target in targets]
    return await shop.person.land(named or None, **{"yes": True} | options)


def outcomes(results):
    return [result.outcome for result in results]


def tip(shop, branch="main"):
    return shop.git("rev-parse", branch)


def has_ended(pid):
    """Waits until a process has ended, whether or not anything has collected it."""

    def is_gone():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return eventually(is_gone, 30)


class Gate:
    """A shell command that blocks the first time that it runs, until the test opens the gate."""

    def __init__(self, shop):
        self._pids, self._pipe = shop.room.folder / "gate-pids", shop.room.folder / "gate"
        os.mkfifo(self._pipe)
        block = f"echo $$ $PPID > {self._pids}; read _ < {self._pipe}"
        self.command = f"if [ ! -e {self._pids} ]; then {block}; fi"

    async def reached(self):
        """Waits for the command, and returns the ids of its shell and of that shell's parent."""
        text = await asyncio.to_thread(
            eventually, lambda: self._pids.exists() and self._pids.read_text()
        )
        return list(map(int, text.split()))

    def open(self):
        self._pipe.write_text("\n")


@asynccontextmanager
async def during_the_check(shop, *targets, check="true"):
    """Holds a landing in its first check, and yields a list that ends up with its results."""
    gate, results = Gate(shop), []
    fleet(shop, check=f"{gate.command}; {check}")
    landing = asyncio.create_task(land(shop, *targets))
    await gate.reached()
    try:
        yield results
    finally:
        gate.open()
        results += await landing
