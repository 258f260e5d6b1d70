"""Waits for a change that sends no event."""

import asyncio
import time

PATIENCE = 90


def eventually(check, patience=PATIENCE):
    """The first true value of `check`, for a change in another process that sends no event."""
    deadline = time.monotonic() + patience
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {patience} s"
        time.sleep(0.02)
    return value


async def parked(box, name, call):
    """Starts `call`, and returns its task once the agent is parked or the call has ended."""
    task = asyncio.create_task(call)
    while not task.done():
        if any(a.name == name and a.presence == "parked" for a in await box.roster()):
            break
    return task
