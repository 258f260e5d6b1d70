"""Waking, sending, idling, starting and stopping, each beside what the machine itself needs."""

import random
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.scale import scaled
from benchmarks.timing import QUESTION, Figures, medians, milliseconds, process_ms, wake_ms
from tests.support import MORSE, Room


@contextmanager
def floor(folder: Path) -> Iterator[Callable[[], float]]:
    """One synced SQLite commit and one wake-up through a pipe."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as db,
        subprocess.Popen(["cat"], **pipes) as other,
    ):
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = 2; CREATE TABLE m (text)")

        def commit_and_wake() -> None:
            db.execute("INSERT INTO m VALUES (?)", [QUESTION])
            other.stdin.write(b".")
            other.stdout.read(1)

        def trial() -> float:
            time.sleep(0.02)
            return milliseconds(commit_and_wake)

        yield trial


def waking(room: Room) -> Figures:
    asker, expert = room.join("asker", "expert")

    def long_rest() -> None:
        time.sleep(random.uniform(5.2, 6.2))

    def hundred_sends() -> None:
        for _ in range(100):
            asker("send", to="operator", body=QUESTION.format(random.random()))

    with floor(room.folder) as floor_ms:

        def steady_floor_ms() -> float:
            return statistics.median(floor_ms() for _ in range(5))

        wake = partial(wake_ms, asker, expert, "expert")
        wakes = {"floor_ms": floor_ms, "wake_ms": wake}
        long = {"long_park_floor_ms": steady_floor_ms, "long_park_wake_ms": lambda: wake(long_rest)}
        sends = {
            "send_floor_ms": steady_floor_ms,
            "send_ms": lambda: milliseconds(hundred_sends) / 100,
        }
        return medians(60, wakes) | medians(7, long) | medians(15, sends)


def fan_out(room: Room) -> Figures:
    names = [f"agent{number}" for number in range(scaled(32))]
    sender, *agents = room.join("sender", *names)
    broadcasts, woken = [], []

    def park_all() -> list:
        parks = [agent.start("wait") for agent in agents]
        for name in names:
            room.await_parked(name)
        time.sleep(0.5)
        return parks

    for number in range(5):  # fewer than the ceiling, which would hold the rest
        parks, began = park_all(), time.perf_counter()
        sender("send", to="*", body=f"news {number}")
        assert all(park.value()["messages"] for park in parks)
        broadcasts.append((max(park.answered_at for park in parks) - began) * 1000)
    parks = park_all()
    for name, park in list(zip(names, parks, strict=True))[:7]:
        before = [cpu_seconds(agent.process.pid) for agent in agents]
        sender("ask", to=name, body="only you", timeout_seconds=0)
        park.value()
        after = [cpu_seconds(agent.process.pid) for agent in agents]
        woken.append(sum(now > then for then, now in zip(before, after, strict=True)))
        time.sleep(0.13)
    # The median, because a process's own poll now and then falls within the few milliseconds.
    return {"broadcast_32_ms": sorted(broadcasts)[2], "woken_by_direct": statistics.median(woken)}


def idling(room: Room) -> Figures:
    (agent,) = room.join("sleeper", MORSE_FORMAT=None)
    agent.start("wait", timeout_seconds=300)
    time.sleep(5)
    before, seconds = cpu_seconds(agent.process.pid), scaled(30)  # fifteen polls
    time.sleep(seconds)
    figures = {
        "parked_cpu_percent": (cpu_seconds(agent.process.pid) - before) / seconds * 100,
        "parked_memory_mb": psutil.Process(agent.process.pid).memory_info().rss / 2**20,
    }
    return figures | {"slowest_exit_ms": max(_exits(room, locked) for locked in (False, True))}


def starting(room: Room) -> Figures:
    env = room.environment("api")
    room.run("register", agent="api")

    def python(code: str) -> Callable[[], float]:
        return lambda: process_ms([sys.executable, "-P", "-c", code], env)

    def morse(*words: str, stdin: bytes = b"") -> Callable[[], float]:
        return lambda: process_ms([*MORSE, *words], env, stdin)

    def server_start() -> float:
        started = []
        elapsed = milliseconds(lambda: started.extend(room.join("server", MORSE_FORMAT=None)))
        started[0].hang_up()
        return elapsed

    commands = {
        "import_typer_aiosqlite_ms": python("import typer, aiosqlite"),
        "command_send_ms": morse("send", "operator", "hello"),
        "command_send_json_ms": morse("send", "operator", "hello", "--json"),
        "import_aiosqlite_ms": python("import aiosqlite"),
        "hook_ms": morse("hook", "claude", stdin=b'{"hook_event_name":"UserPromptSubmit"}'),
    }
    servers = {"import_mcp_ms": python("import mcp.server"), "server_start_ms": server_start}
    return medians(21, commands) | medians(7, servers)


def cpu_seconds(pid: int) -> float:
    """From the scheduler's nanosecond count: clock ticks are too coarse for an idle process."""
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def _exits(room: Room, locked: bool) -> float:
    times = []
    for how in (None, signal.SIGINT, signal.SIGTERM):
        (agent,) = room.join("leaver")
        agent.start("wait")
        room.await_parked("leaver")
        with closing(sqlite3.connect(room.store, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE" if locked else "BEGIN")
            began = time.perf_counter()
            agent.process.send_signal(how) if how else agent.process.stdin.close()
            agent.process.wait()
            times.append((time.perf_counter() - began) * 1000)
    return max(times)
