"""A page of mail, a park and a reply, behind a short backlog or thread and behind a long one."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.fill import backlog
from benchmarks.scale import scaled
from benchmarks.speed import cpu_seconds
from benchmarks.timing import Figures, medians, milliseconds
from tests.support import Room, Server

OPERATIONS = ("page", "muted_wake", "thread_reply")


def measure(room: Room) -> Figures:
    long = max(2000, scaled(100_000))
    with ExitStack() as rooms:

        def pair(count: int, *, one_thread: bool = False) -> tuple[Room, Server, Server]:
            own = rooms.enter_context(Room(room.folder / f"{count}-{time.monotonic()}"))
            own.folder.mkdir()
            api, web = own.join("api", "web")
            backlog(own.store, "api", "web", count, one_thread=one_thread)
            return own, api, web

        def page(count: int) -> Callable[[], float]:
            _, _, web = pair(count)
            return lambda: milliseconds(lambda: web("wait"))

        def reply(count: int) -> Callable[[], float]:
            _, api, web = pair(count, one_thread=True)
            thread = web.all_mail()[0]["thread_id"]

            def exchange() -> None:
                web("reply", thread_id=thread, body=str(time.time()))
                api("reply", thread_id=thread, body=str(time.time()))

            return lambda: milliseconds(exchange) / 2

        muted = {size: pair(count) for size, count in (("short", 2000), ("long", long))}
        for _, _, web in muted.values():
            web("mute", sender="api", minutes=60)
        figures = medians(11, {"page_short_ms": page(2000), "page_long_ms": page(long)})
        figures |= medians(
            101,
            {"thread_reply_short_ms": reply(100), "thread_reply_long_ms": reply(scaled(20_000))},
        )
        wakes = {f"muted_wake_{size}_ms": lambda of=of: _wake(*of) for size, of in muted.items()}
        return figures | medians(11, wakes) | _parked_cpu(muted)


def _wake(room: Room, api: Server, web: Server) -> float:
    park = web.start("wait")
    room.await_parked("web")
    began = time.perf_counter()
    thread = api("ask", to="web", body="this", timeout_seconds=0)["thread_id"]
    assert park.value()["messages"][0]["body"] == "this"
    web("reply", thread_id=thread, body="yes")
    api("inbox")
    return (park.answered_at - began) * 1000


def _parked_cpu(muted: dict[str, tuple[Room, Server, Server]]) -> Figures:
    processes, seconds = {}, scaled(10)
    for size, (room, _, web) in muted.items():
        web.start("wait", timeout_seconds=seconds + 30)
        room.await_parked("web")
        processes[size] = web.process.pid
    before = {size: cpu_seconds(process) for size, process in processes.items()}
    time.sleep(seconds)
    return {
        f"muted_{size}_cpu_percent": (cpu_seconds(process) - before[size]) / seconds * 100
        for size, process in processes.items()
    }
