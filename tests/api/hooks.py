"""Helpers for tests that play the hooks of an agent whom morse wakes."""

import asyncio
from contextlib import asynccontextmanager

from morse_core.types.agents import Profile
from tests.support import parked, service_of


async def entry(box, name="api"):
    return next(agent for agent in await box.roster() if agent.name == name)


async def rows(box):
    return [stall.text for stall in (await box.overview()).stalls]


async def sleeps(box, turns, name="api"):
    """Whether a waker finds no reason to wake the agent now."""
    waking = await parked(box, name, turns.wake())
    if waking.done():
        return False
    waking.cancel()
    await asyncio.wait([waking])
    while (await entry(box, name)).presence == "parked":  # until a server has heard of the cancel
        pass
    return True


@asynccontextmanager
async def until_killed(box, name):
    """Joins an agent on a connection of its own, which vanishes when the block ends."""
    process = service_of(box).other("shop")
    await process.join(name, Profile())
    try:
        yield service_of(box).turns(name)
    finally:
        await process.close(vanished=True)
