"""Clients of `morse serve` on loopback, each beside the same thing done on a local store."""

import asyncio
import statistics
import sys
import time
from contextlib import AsyncExitStack
from functools import partial
from subprocess import DEVNULL

import psutil

from benchmarks import dashboard
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.timing import Figures, medians, milliseconds, process_ms, wake_ms
from morse_core import Mailbox
from tests.support import MORSE, Room
from tests.support.proxy import Proxy

AGENTS = 1000
DELAY_SECONDS = 0.05


def clients(local: Room) -> Figures:
    with Room(local.folder / "served") as remote:
        remote.folder.mkdir()
        rooms = {"local": local, "remote": remote.serve()}
        pairs = {where: room.join("asker", "expert") for where, room in rooms.items()}
        wakes = {f"{w}_wake_ms": lambda p=pair: wake_ms(*p, "expert") for w, pair in pairs.items()}
        figures, trials = medians(60, wakes), {}
        for where, room in rooms.items():
            env, event = room.environment("asker"), b'{"hook_event_name":"UserPromptSubmit"}'
            send, hook = [*MORSE, "send", "operator", "hello"], [*MORSE, "hook", "claude"]
            trials[f"{where}_send_ms"] = partial(process_ms, send, env)
            trials[f"{where}_hook_ms"] = partial(process_ms, hook, env, event)

        def start() -> float:
            started = []
            elapsed = milliseconds(lambda: started.extend(remote.join("new", MORSE_FORMAT=None)))
            figures["remote_mcp_mb"] = _megabytes(started[0].process.pid)
            started[0].hang_up()
            return elapsed

        bare = partial(process_ms, [sys.executable, "-P", "-c", "import mcp.server"], local.env)
        starts = medians(7, {"import_sdk_ms": bare, "remote_mcp_start_ms": start})
        return figures | medians(21, trials) | starts


def crowd(room: Room) -> Figures:
    with Room(room.folder / "pair") as small:
        small.folder.mkdir()
        return asyncio.run(_crowd(small.serve(), room.serve()))


async def _crowd(small: Room, large: Room) -> Figures:
    async with AsyncExitStack() as stack:

        async def join(room: Room, name: str):
            return await (await stack.enter_async_context(Mailbox(environ=room.env))).join(name)

        pairs = [(await join(room, "asker"), await join(room, "expert")) for room in (small, large)]
        await _wake_ms(*pairs[1])
        before, members = _megabytes(large.host.pid), []
        for number in range(scaled(AGENTS)):
            members.append(await join(large, f"agent{number}"))
        parks = [asyncio.create_task(member.wait(timeout=900)) for member in members]
        while large.sql("SELECT count(*) FROM parks")[0][0] < len(members):
            await asyncio.sleep(0.5)
        used, seconds = cpu_seconds(large.host.pid), scaled(30)
        await asyncio.sleep(seconds)
        figures = {
            "served_crowd_cpu_percent": (cpu_seconds(large.host.pid) - used) / seconds * 100,
            "served_mb_each": (_megabytes(large.host.pid) - before) / len(members),
        }
        times = [[await _wake_ms(*pair) for pair in pairs] for _ in range(scaled(60))]
        two, many = map(statistics.median, zip(*times, strict=True))
        began = time.perf_counter()
        await pairs[1][0].send("*", "news")
        assert all(await asyncio.gather(*parks))
        figures["served_broadcast_ms"] = (time.perf_counter() - began) * 1000
        return figures | {"served_pair_wake_ms": two, "served_crowd_wake_ms": many}


async def _wake_ms(asker, expert) -> float:
    park = asyncio.create_task(expert.wait(timeout=60))
    await asyncio.sleep(0.1)
    began = time.perf_counter()
    asking = asyncio.create_task(asker.ask("expert", f"question {began}"))
    (question,) = await park
    elapsed = time.perf_counter() - began
    await expert.reply(question.thread_id, "answer")
    await asking
    return elapsed * 1000


def large_read(room: Room) -> Figures:
    """The calls of one client, while another reads 150 bodies of 1 MiB in one call."""
    return asyncio.run(_large_read(room.serve()))


async def _large_read(room: Room) -> Figures:
    async with Mailbox(environ=room.env) as box:
        writer, count = await box.join("writer"), scaled(150)
        for number in range(count):
            await writer.send("operator", f"{number:04}".ljust(2**20, "."))
        reading = room.start("history", "--limit", str(count), "--json", popen={"stdout": DEVNULL})
        times = []
        while reading.poll() is None:
            began = time.perf_counter()
            await box.counters()
            times.append((time.perf_counter() - began) * 1000)
            await asyncio.sleep(0.02)
    assert reading.returncode == 0
    return {
        "beside_large_read_ms": statistics.median(times),
        "beside_large_read_worst_ms": max(times),
    }


def slow_link(room: Room) -> Figures:
    """The dashboard with a delay each way, and on the server's own store."""
    room.serve().join("asker", "expert")
    room.run("send", "asker", "latest")
    return asyncio.run(_slow_link(room))


async def _slow_link(room: Room) -> Figures:
    async with Proxy(int(room.url.rpartition(":")[2]), delay=DELAY_SECONDS) as slow:
        far = {"MORSE_URL": slow.url, "MORSE_TOKEN": room.env["MORSE_TOKEN"]}
        paints = [
            [
                await dashboard.first_paint(room.store, "latest", "2 idle", **env)
                for env in ({}, far)
            ]
            for _ in range(scaled(5))
        ]
        async with dashboard.watching(room.store, **far) as terminal:
            await terminal.shows("latest", "2 idle")
            keys = await dashboard.keys(terminal)
    here, there = map(statistics.median, zip(*paints, strict=True))
    return {
        "slow_link_extra_round_trips": (there - here) / (2000 * DELAY_SECONDS),
        "slow_link_key_p95_ms": statistics.quantiles(keys, n=20)[-1],
    }


def _megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20
