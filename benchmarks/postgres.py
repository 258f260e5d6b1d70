"""`morse serve` on a throwaway PostgreSQL, with every commit synced, all on this machine."""

import asyncio
import hashlib
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks import growth
from benchmarks.fill import AGENTS, fill, large_store
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.timing import QUESTION, Figures, NotMeasuredError, long_command, medians, wake_ms
from morse_core import Mailbox, Member, StoreError
from tests.store.postgres.cluster import Cluster
from tests.store.postgres.traffic import Traffic
from tests.support import Room

_PREFIX = "pg_"
_PARKED = 1000
_MESSAGES = 600
_PAIRS = 8
_ROUNDS = 5
_HELD_SENDERS = 25
"""More than a server has connections."""


def measure(local: Room) -> Figures:
    with _cluster() as cluster:
        figures = _waking(local, cluster)
        with _served(local.folder / "lock", cluster.new_database()) as room:
            figures |= asyncio.run(_beside_a_lock(room))
        with (
            _served(local.folder / "cost", cluster.new_database()) as room,
            _served(local.folder / "cost-on-sqlite", None) as on_sqlite,
        ):
            figures |= asyncio.run(_cost(room, on_sqlite, cluster))
        figures |= asyncio.run(_counts(local.folder, cluster))
    return {_PREFIX + name: value for name, value in figures.items()}


def crowd(local: Room) -> Figures:
    # Logging counts the statements of idle servers. It is turned off before anything is timed.
    with _cluster(log_line_prefix="%d ") as cluster:
        figures = asyncio.run(_parked(local.folder, cluster))
    return {_PREFIX + name: value for name, value in figures.items()}


def growing(source: Room) -> Figures:
    """`morse migrate` of a million messages, and then the same calls as in `growth`."""
    with _cluster() as cluster, Room(source.folder / "empty") as empty:
        empty.folder.mkdir()
        fill(empty.store, room="shop", messages=0, agents=AGENTS)
        large_store(source.store)
        new_url, large_url = cluster.new_database(), cluster.new_database()
        empty.json("migrate", "--to", new_url)
        figures = long_command("migrate", source, "migrate", "--to", large_url)
        cluster.sql("CHECKPOINT")  # or the timed commits would wait behind the copy's
        began = time.perf_counter()
        with Room(source.folder, database=large_url) as copy:  # quicker than through a server
            figures["exports_differ"] = len(set(_export_digests(source, copy))) - 1
        figures["export_seconds"] = time.perf_counter() - began
        with (
            _served(source.folder / "new", new_url) as new,
            _served(source.folder / "large", large_url) as large,
        ):
            figures["large_database_mb"] = _stored_bytes(large) / 2**20
            figures["counters_differ"] = source.json("counters") != large.json("counters")
            figures |= growth.compare(new, large)
    return {_PREFIX + name: value for name, value in figures.items()}


def _waking(local: Room, cluster: Cluster) -> Figures:
    url = cluster.new_database()
    with _served(local.folder / "one", url) as one, _served(local.folder / "two", url) as two:
        pairs = {
            "local_wake_ms": local.join("asker", "expert"),
            "two_server_wake_ms": one.join("asker") + two.join("expert"),
        }
        return medians(60, {name: partial(wake_ms, *of, "expert") for name, of in pairs.items()})


async def _beside_a_lock(room: Room) -> Figures:
    """Sends in one room, while another's senders are free and while they wait for its lock."""
    import psycopg

    from morse_core.store.engines.postgres.transaction import lock_key

    async def send_ms(member: Member) -> float:
        began = time.perf_counter()
        await member.send("operator", QUESTION.format(began))
        return (time.perf_counter() - began) * 1000

    async with AsyncExitStack() as stack:
        sender = await _join(stack, room, "sender")
        others = [await _join(stack, room, f"held{n}", "other") for n in range(_HELD_SENDERS)]
        free, beside = [], []
        for _ in range(scaled(5)):
            free += [await send_ms(sender) for _ in range(20)]
            with psycopg.connect(room.database) as holder:
                holder.execute("SELECT pg_advisory_xact_lock(%s)", [lock_key("other")])
                held = [asyncio.create_task(send_ms(member)) for member in others]
                await asyncio.sleep(0.5)
                beside += [await send_ms(sender) for _ in range(20)]
                assert not any(send.done() for send in held), "the room's lock was not held"
            await asyncio.gather(*held)
    return {
        "send_ms": statistics.median(free),
        "send_beside_a_lock_ms": statistics.median(beside),
        "send_beside_a_lock_worst_ms": max(beside),
    }


async def _cost(room: Room, on_sqlite: Room, cluster: Cluster) -> Figures:
    """Of a direct message, from its send to its reading, with several pairs of agents at work."""
    each = scaled(_MESSAGES // _PAIRS // _ROUNDS)

    async def pairs(server: Room, rooms: list[str]) -> list[list[Member]]:
        return [
            [await _join(stack, server, f"{part}{n}", name) for part in ("sender", "reader")]
            for n, name in enumerate(rooms)
        ]

    async def per_second(talkers: list[list[Member]]) -> float:
        began = time.perf_counter()
        await asyncio.gather(*(_talk(*pair, each) for pair in talkers))
        return each * _PAIRS / (time.perf_counter() - began)

    def totals() -> Figures:
        return {
            "server_cpu_ms": cpu_seconds(room.host.pid) * 1000,
            "database_cpu_ms": _database_cpu_seconds(cluster) * 1000,
            "wal_bytes": float(room.sql("SELECT pg_current_wal_lsn() - '0/0'")[0][0]),
            "stored_bytes": _stored_bytes(room),
        }

    async with AsyncExitStack() as stack:
        trials = {
            "messages_a_second_in_one_room": await pairs(room, ["shop"] * _PAIRS),
            "messages_a_second_across_rooms": await pairs(room, [f"r{n}" for n in range(_PAIRS)]),
            "sqlite_messages_a_second": await pairs(on_sqlite, ["shop"] * _PAIRS),
        }
        before = totals()
        rates = [[await per_second(trial) for trial in trials.values()] for _ in range(_ROUNDS)]
        count = 2 * _ROUNDS * each * _PAIRS
        spent = {f"message_{name}": (n - before[name]) / count for name, n in totals().items()}
    medians_of_rates = map(statistics.median, zip(*rates, strict=True))
    return dict(zip(trials, medians_of_rates, strict=True)) | spent


async def _counts(folder: Path, cluster: Cluster) -> Figures:
    """The round trips and statements of a wake across two servers, and of a message."""
    async with Traffic(cluster) as traffic, AsyncExitStack() as stack:
        url = traffic.url_for(cluster.new_database())
        one, two = [  # on a thread, since the proxy runs on this loop
            await asyncio.to_thread(stack.enter_context, _served(folder / name, url))
            for name in ("counted-one", "counted-two")
        ]
        pair = await _join(stack, one, "asker"), await _join(stack, two, "expert")
        rest = partial(asyncio.sleep, 0.1)
        samples = {
            "wake": [await traffic.of_a_wake(*pair, rest) for _ in range(scaled(11))],
            "message": [await traffic.of(_talk(*pair, 1)) for _ in range(scaled(11))],
        }
    return {
        f"{of}_{what}": statistics.median(sample[what] for sample in samples[of])
        for of in samples
        for what in ("round_trips", "statements")
    }


async def _talk(sender: Member, reader: Member, count: int) -> None:
    for number in range(count):
        await sender.send(reader.name, QUESTION.format(number))
        assert await reader.inbox()


async def _parked(folder: Path, cluster: Cluster) -> Figures:
    """Two servers, each with a database of its own: one with two parked agents, one with many.

    A third has as many on SQLite, for the broadcast to be judged against.
    """
    failures = []

    async def park(member: Member) -> None:
        while True:
            try:
                assert await member.wait(timeout=900)
                return
            except StoreError as error:
                failures.append(error)

    async with AsyncExitStack() as stack:
        rooms, parks, senders = {}, {}, {}
        for size, count in (("pair", 2), ("sqlite", scaled(_PARKED)), ("crowd", scaled(_PARKED))):
            url = None if size == "sqlite" else cluster.new_database()
            room = rooms[size] = stack.enter_context(_served(folder / size, url))
            senders[size] = await _join(stack, room, "sender")
            parks[size] = [
                asyncio.create_task(park(await _join(stack, room, f"agent{number}")))
                for number in range(count)
            ]
            while room.sql("SELECT count(*) FROM parks")[0][0] < count:
                await asyncio.sleep(0.5)
        _log_statements(cluster, "all")
        await asyncio.sleep(3)  # for the bookkeeping that follows a sign-in
        start, seconds = cluster.log.stat().st_size, scaled(10)
        used = cpu_seconds(rooms["crowd"].host.pid)
        await asyncio.sleep(seconds)
        used = cpu_seconds(rooms["crowd"].host.pid) - used
        figures = {
            f"{size}_statements_a_second": _statements(cluster, rooms[size], start) / seconds
            for size in ("pair", "crowd")
        }
        _log_statements(cluster, "none")
        figures["crowd_server_cpu_percent"] = used / seconds * 100
        figures["crowd_connections"] = _connections(cluster, rooms["crowd"])
        for size in ("sqlite", "crowd"):
            await asyncio.sleep(3)  # for the receipts of the broadcast before
            began = time.perf_counter()
            await senders[size].send("*", "news")
            await asyncio.gather(*parks[size])
            figures[f"{size}_broadcast_ms"] = (time.perf_counter() - began) * 1000
        figures["connections_after_a_broadcast"] = _connections(cluster, rooms["crowd"])
        for task in parks["pair"]:
            task.cancel()
        await asyncio.wait(parks["pair"])
    return figures | {"crowd_parks_failed": len(failures)}


@contextmanager
def _cluster(**settings: str) -> Iterator[Cluster]:
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(Cluster(**settings))
        except RuntimeError as error:
            raise NotMeasuredError(error) from None
        yield cluster


@contextmanager
def _served(folder: Path, url: str | None) -> Iterator[Room]:
    folder.mkdir()
    with Room(folder, database=url) as room:
        yield room.serve()


async def _join(stack: AsyncExitStack, room: Room, name: str, room_name: str = "shop") -> Member:
    """Over a connection of its own."""
    return await (await stack.enter_async_context(Mailbox(room_name, environ=room.env))).join(name)


def _export_digests(*rooms: Room) -> list[bytes]:
    def digest(room: Room) -> bytes:
        export = room.start("export", popen={"stderr": subprocess.DEVNULL})
        found = hashlib.file_digest(export.stdout, "sha256").digest()
        assert export.wait() == 0, "the export failed"
        return found

    with ThreadPoolExecutor() as threads:
        return list(threads.map(digest, rooms))


def _database_name(room: Room) -> str:
    return room.database.rpartition("/")[2]


def _log_statements(cluster: Cluster, which: str) -> None:
    cluster.sql(f"ALTER SYSTEM SET log_statement = '{which}'")
    cluster.sql("SELECT pg_reload_conf()")


def _statements(cluster: Cluster, room: Room, start: int) -> int:
    """Those logged from the byte `start` on. Several that were sent together count as one."""
    with cluster.log.open("rb") as log:
        log.seek(start)
        logged = re.findall(rb"(?m)^(\w+) LOG:  (?:statement|execute)\b", log.read())
    return logged.count(_database_name(room).encode())


def _connections(cluster: Cluster, room: Room) -> int:
    sql = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
    return int(cluster.sql(f"{sql} AND datname = '{_database_name(room)}'"))


def _stored_bytes(room: Room) -> int:
    return room.sql("SELECT pg_database_size(current_database())")[0][0]


def _database_cpu_seconds(cluster: Cluster) -> float:
    """Of all its processes. Those that have ended are counted with their parent."""
    parent = psutil.Process(cluster.process.pid)
    total = sum(parent.cpu_times()[:4])
    for child in parent.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total
