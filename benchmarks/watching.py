"""The real dashboard's CPU use in stores that are hard on it, each at two sizes."""

import asyncio
import time
from pathlib import Path

from benchmarks.dashboard import ROOM, Terminal, idle_cpu_percent, watching
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.timing import Figures
from morse_core import Mailbox, Member
from tests.support import Room

_MESSAGES = 20


def measure(room: Room) -> Figures:
    figures: Figures = {}
    for case, sizes in CASES.items():
        for label, size in zip(("small", "large"), sizes, strict=True):
            path = room.folder / f"{case.__name__}-{label}.db"
            found = asyncio.run(case(path, scaled(size)))
            figures |= {f"{name}_{label}": value for name, value in found.items()}
    return figures


async def busy_cpu_percent(terminal: Terminal, sender: Member) -> float:
    """Returns the dashboard's CPU use while one message is sent each second."""
    await asyncio.sleep(3)
    before, began = cpu_seconds(terminal.process.pid), time.monotonic()
    for number in range(scaled(_MESSAGES)):
        await sender.send("api", f"news {number}")
        await asyncio.sleep(1)
    return (cpu_seconds(terminal.process.pid) - before) / (time.monotonic() - began) * 100


async def rooms(store: Path, size: int) -> Figures:
    """Watches one of many rooms. In each of the others, two agents did a task and left."""
    for number in range(size - 1):
        async with Mailbox(f"room{number}", path=store, environ={}) as box:
            lead, api = await box.join("lead"), await box.join("api")
            await api.finish_task((await lead.add_task("job", to="api")).id)
    async with Mailbox(ROOM, path=store, environ={}) as box, watching(store) as terminal:
        lead, _ = await box.join("lead"), await box.join("api")
        await terminal.shows("all is well")
        return {
            "rooms_idle_cpu_percent": await idle_cpu_percent(terminal),
            "rooms_busy_cpu_percent": await busy_cpu_percent(terminal, lead),
        }


async def board(store: Path, size: int) -> Figures:
    """Keeps the board open on many open tasks."""
    async with Mailbox(ROOM, path=store, environ={}) as box:
        lead, _ = await box.join("lead"), await box.join("api")
        for number in range(size):
            await lead.add_task(f"job {number}", to="lead")
        async with watching(store) as terminal:
            await terminal.shows("job")
            await terminal.ms_until(f"Open · {size:,}", "B")
            return {"board_busy_cpu_percent": await busy_cpu_percent(terminal, lead)}


CASES = {rooms: (200, 2000), board: (1000, 10_000)}
