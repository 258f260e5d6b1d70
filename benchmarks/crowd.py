"""Many members parked in one process, as a server will hold them."""

import asyncio
import os
import statistics
import time

from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.timing import Figures
from morse_core import Mailbox, Member
from tests.support import Room

MEMBERS = 1000


def crowd(room: Room) -> Figures:
    return asyncio.run(_measure(room))


async def _measure(room: Room) -> Figures:
    small, large = (Mailbox("shop", path=room.folder / name, environ={}) for name in "ab")
    async with small, large:
        pairs = [(await box.join("asker"), await box.join("expert")) for box in (small, large)]
        members = [await large.join(f"agent{number}") for number in range(scaled(MEMBERS))]
        parks = [asyncio.create_task(member.wait(timeout=900)) for member in members]
        while sum(agent.presence == "parked" for agent in await large.roster()) < len(members):
            await asyncio.sleep(0.5)
        before, seconds = cpu_seconds(os.getpid()), scaled(10)
        await asyncio.sleep(seconds)
        percent = (cpu_seconds(os.getpid()) - before) / seconds * 100
        rounds = [[await _wake_ms(*pair) for pair in pairs] for _ in range(scaled(60))]
        for park in parks:
            park.cancel()
        await asyncio.wait(parks)
    of_two, in_crowd = map(statistics.median, zip(*rounds, strict=True))
    return {"crowd_cpu_percent": percent, "pair_wake_ms": of_two, "crowd_wake_ms": in_crowd}


async def _wake_ms(asker: Member, expert: Member) -> float:
    park = asyncio.create_task(expert.wait(timeout=60))
    await asyncio.sleep(0.03)
    began = time.perf_counter()
    asked = await asker.post_question("expert", "Which port?")
    await park
    elapsed = (time.perf_counter() - began) * 1000
    await expert.reply(asked.thread_id, "8080")
    await asker.inbox()
    return elapsed
