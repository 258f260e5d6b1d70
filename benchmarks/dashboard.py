"""The real `morse watch` in a pseudo-terminal, on a room of a million messages and 100 agents.

"On the screen" means that the text has been written to the terminal.
"""

import asyncio
import fcntl
import os
import pty
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from benchmarks.fill import AGENTS, large_store
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from morse_core import Mailbox, Member
from tests.support import Room

ROOM, COLUMNS, ROWS = "shop", 140, 40
RATE, TASKS = 200, 1000
_UP, _END, _ESCAPE = "\x1b[A", "\x1b[F", "\x1b"


class Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self._descriptor, self.process = descriptor, psutil.Process(process.pid)
        self._output, self._grown = bytearray(), asyncio.Event()

    def read(self) -> None:
        self._output += os.read(self._descriptor, 1 << 16)
        self._grown.set()

    def type(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    async def shows(self, *texts: str) -> None:
        async with asyncio.timeout(60):
            while not all(text.encode() in self._output for text in texts):
                self._grown.clear()
                await self._grown.wait()

    async def ms_until(self, text: str, cause: Awaitable[object] | str) -> float:
        self._output.clear()
        began = time.perf_counter()
        if isinstance(cause, str):
            self.type(cause)
        else:
            await cause
        await self.shows(text)
        return (time.perf_counter() - began) * 1000

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@asynccontextmanager
async def watching(
    store: Path, folder: Path | None = None, **variables: str
) -> AsyncIterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    environ = {"MORSE_DB": str(store), "MORSE_HOME": str(store.parent), "MORSE_ROOM": ROOM}
    environ |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"} | variables
    command = [sys.executable, "-m", "morse_tui.cli", "watch"]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environ, cwd=folder or store.parent
    )
    terminal, loop = Terminal(ours, process), asyncio.get_running_loop()
    loop.add_reader(ours, terminal.read)
    try:
        yield terminal
    finally:
        process.terminate()
        await asyncio.to_thread(process.wait)
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def first_paint(store: Path, *texts: str, **variables: str) -> float:
    """Returns the milliseconds from starting the dashboard until all `texts` are on the screen."""
    began = time.perf_counter()
    async with watching(store, None, **variables) as terminal:
        await terminal.shows(*texts)
        return (time.perf_counter() - began) * 1000


async def idle_cpu_percent(terminal: Terminal) -> float:
    await asyncio.sleep(3)
    before, seconds = cpu_seconds(terminal.process.pid), scaled(64)
    await asyncio.sleep(seconds)
    return (cpu_seconds(terminal.process.pid) - before) / seconds * 100


async def commit_to_screen(terminal: Terminal, sender: Member) -> list[float]:
    """Returns the milliseconds from the start of each send until its text is on the screen."""
    times = []
    for number in range(scaled(60)):
        body = f"marker{number:03}"
        times.append(await terminal.ms_until(body, sender.send("agent1", body)))
        await asyncio.sleep(0.15 + number % 7 * 0.03)
    return times


async def flood(members: list[Member], sent: list[float]) -> None:
    began = time.perf_counter()
    while True:
        number = len(sent)
        to = members[(number + 1) % len(members)].name
        await members[number % len(members)].send(to, f"load {number}: the build is green again")
        sent.append(time.perf_counter())
        await asyncio.sleep(began + len(sent) / RATE - time.perf_counter())


async def keys(terminal: Terminal) -> list[float]:
    """Returns the milliseconds that each key takes to show, in the log and in the composer."""
    times = []
    for key, text in [(_UP, "End follows"), (_END, " live ")] * scaled(20):
        times.append(await terminal.ms_until(text, key))
        await asyncio.sleep(0.21)
    await terminal.ms_until("new line", "c")
    for letter in "αβγδεζηθικλμνξπρστυφ":
        times.append(await terminal.ms_until(letter, letter))
        await asyncio.sleep(0.11)
    await terminal.ms_until("compose", "\x15" + _ESCAPE)
    return times


async def roam(terminal: Terminal) -> None:
    for key in "[" * 10 + "]" * 10:
        terminal.type(key)
        await asyncio.sleep(0.2)
    terminal.type(_END)
    await asyncio.sleep(scaled(25))


async def busy_room(store: Path) -> dict[str, float]:
    async with Mailbox(ROOM, path=store, environ={}) as mailbox, watching(store) as terminal:
        members = [await mailbox.join(f"agent{number}") for number in range(AGENTS)]
        await terminal.shows(f"{AGENTS} idle")
        figures = {"idle_cpu_percent": await idle_cpu_percent(terminal)}
        figures["memory_at_rest_mb"] = terminal.megabytes()
        figures |= _spread("commit_to_screen", await commit_to_screen(terminal, members[0]))
        sent: list[float] = []
        flooding = asyncio.create_task(flood(members, sent))
        figures |= _spread("key_under_load", await keys(terminal))
        figures["load_messages_per_second"] = (len(sent) - 1) / (sent[-1] - sent[0])
        for seconds in (30, 60, 90):
            await roam(terminal)
            figures[f"memory_after_{seconds}s_of_load_mb"] = terminal.megabytes()
        flooding.cancel()
        await asyncio.wait([flooding])
    return figures


async def board(store: Path) -> dict[str, float]:
    """Times opening a board of 1,000 tasks, and how long a finished task takes to show there."""
    async with Mailbox(ROOM, path=store, environ={}) as mailbox:
        lead, worker = await mailbox.join("lead"), await mailbox.join("worker")
        added = [
            await lead.add_task(f"job{number:04}", to="worker") for number in range(scaled(TASKS))
        ]
        async with watching(store) as terminal:
            await terminal.shows("waiting on worker")
            opening, times = await terminal.ms_until(f"Open · {len(added):,}", "B"), []
            for task in added[-20:]:
                await asyncio.sleep(0.3)
                times.append(await terminal.ms_until(task.title, worker.finish_task(task.id)))
    return {"board_open_ms": opening} | _spread("task_to_board", times)


async def both_rooms(empty: Path, full: Path) -> dict[str, float]:
    async with Mailbox(ROOM, path=full, environ={}) as mailbox:
        await mailbox.acting_as().send("agent0", "latest")
    pairs = [
        (
            await first_paint(empty, "This room is empty", "no agent is online"),
            await first_paint(full, "latest", f"{AGENTS} offline"),
        )
        for _ in range(scaled(7))
    ]
    bare, loaded = map(statistics.median, zip(*pairs, strict=True))
    paints = {"first_paint_empty_ms": bare, "first_paint_full_ms": loaded}
    paints |= await board(empty.with_name("tasks.db"))
    return paints | {"first_paint_ratio": loaded / bare} | await busy_room(full)


def measure(room: Room) -> dict[str, float]:
    large_store(full := room.folder / "full.db")
    return asyncio.run(both_rooms(room.folder / "empty.db", full))


def _spread(name: str, times: list[float]) -> dict[str, float]:
    p95 = statistics.quantiles(times, n=20)[-1]
    return {f"{name}_p50_ms": statistics.median(times), f"{name}_p95_ms": p95}
