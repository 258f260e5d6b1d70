"""The real dashboard's CPU use in stores that are hard on it, each at two sizes."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from benchmarks.dashboard import ROOM, Terminal, idle_cpu_percent, watching
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.tasks import fill_finished
from benchmarks.timing import Figures
from morse_core import Mailbox, Member, limits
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
    """Watches one of many rooms. In each of the others, two agents have come and gone."""
    async with Mailbox("first", path=store, environ={}) as box:
        for name in ("lead", "api"):
            await box.join(name)
    _copy_room(store, size - 2)
    async with Mailbox(ROOM, path=store, environ={}) as box, watching(store) as terminal:
        lead, _ = await box.join("lead"), await box.join("api")
        await terminal.shows("all is well")
        return {
            "rooms_idle_cpu_percent": await idle_cpu_percent(terminal),
            "rooms_busy_cpu_percent": await busy_cpu_percent(terminal, lead),
        }


async def board(store: Path, size: int) -> Figures:
    """Keeps the board open on many tasks, of which as many are open as a room allows."""
    async with Mailbox(ROOM, path=store, environ={}) as box:
        lead, _ = await box.join("lead"), await box.join("api")
        fill_finished(store, size)
        count = min(size, limits.UNFINISHED_TASKS)
        with closing(sqlite3.connect(store)) as db, db:
            db.execute(
                """UPDATE tasks SET state = 'open', finished = 0, owner_id = NULL
                   WHERE id IN (SELECT id FROM tasks ORDER BY id DESC LIMIT ?)""",
                (count,),
            )
        async with watching(store) as terminal:
            await terminal.shows("old job")
            await terminal.ms_until(f"Open · {count:,}", "B")
            return {"board_busy_cpu_percent": await busy_cpu_percent(terminal, lead)}


def _copy_room(store: Path, copies: int) -> None:
    """Adds rooms that have the same agents as the store's only room."""
    with closing(sqlite3.connect(store)) as db, db:
        columns = [row[1] for row in db.execute("PRAGMA table_info(agents)")]
        same = ", ".join(f'"{name}"' for name in columns if name not in ("id", "room_id"))
        named = [(f"room{number}",) for number in range(copies)]
        db.executemany("INSERT INTO rooms (key, name) VALUES (?1, ?1)", named)
        db.execute(
            f"""INSERT INTO agents (room_id, {same}) SELECT copy, {same}
                FROM agents, (SELECT id AS copy FROM rooms WHERE key != 'first')"""
        )


CASES = {rooms: (200, 2000), board: (10_000, 100_000)}
