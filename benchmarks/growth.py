"""The same calls in a new room and in one with a million messages. Both have 100 members."""

import random
from collections.abc import Callable

from benchmarks.fill import AGENTS, fill, large_store
from benchmarks.timing import QUESTION, Figures, medians, milliseconds, wake_ms
from tests.support import Room

OPERATIONS = ("send", "wake", "inbox", "receipts", "roster", "counters")
_QUERIES = (
    "the",
    "the is build test",
    "word19000",
    "schema word5000",
    "word19000 word18000",
    "zzz",
)


def growth(room: Room) -> Figures:
    with Room(room.folder / "large") as large:
        large.folder.mkdir()
        fill(room.store, room="shop", messages=0, agents=AGENTS)
        large_store(large.store)
        return {"large_store_mb": large.store.stat().st_size / 2**20} | compare(room, large)


def compare(new: Room, large: Room) -> Figures:
    trials, figures = {"new": _trials(new), "large": _trials(large)}, {}
    for name in OPERATIONS:
        rounds = {"wake": 40, "counters": 11}.get(name, 200)
        figures |= medians(rounds, {f"{name}_{size}_ms": of[name] for size, of in trials.items()})
    (searcher,) = large.join("agent2")
    searches = {
        query: lambda query=query: milliseconds(lambda: searcher("history", query=query))
        for query in _QUERIES
    }
    return figures | {"slowest_search_ms": max(medians(5, searches).values())}


def _trials(room: Room) -> dict[str, Callable[[], float]]:
    first, second = room.join("agent0", "agent1")

    def send() -> None:
        first("send", to="agent1", body=QUESTION.format(random.random()))

    def inbox() -> float:
        send()
        return milliseconds(lambda: second("inbox"))

    def wake() -> float:
        second.all_mail()
        return wake_ms(first, second, "agent1")

    return {
        "send": lambda: milliseconds(send),
        "wake": wake,
        "inbox": inbox,
        "receipts": lambda: milliseconds(lambda: first("receipts")),
        "roster": lambda: milliseconds(lambda: first("roster")),
        "counters": lambda: milliseconds(lambda: room.json("counters")),
    }
