"""`take` and `list` in a new room, and in one with 100,000 finished tasks. Both have 20 open."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.scale import scaled
from benchmarks.timing import Figures, medians, milliseconds
from tests.support import Room

FINISHED = 100_000
OPERATIONS = ("task_take", "task_list")
_OPEN = 20


def measure(room: Room) -> Figures:
    with Room(room.folder / "large") as large:
        large.folder.mkdir()
        trials = {"new": _trials(room, 0), "large": _trials(large, scaled(FINISHED))}
        figures: Figures = {}
        for name in OPERATIONS:
            figures |= medians(101, {f"{name}_{size}_ms": of[name] for size, of in trials.items()})
        return figures


def _trials(room: Room, finished: int) -> dict[str, Callable[[], float]]:
    lead, api = room.join("lead", "api")
    fill_finished(room.store, finished)
    for number in range(_OPEN):
        lead("task", action="add", title=f"job {number}")

    def take() -> float:
        lead("task", action="add", title="one more")
        began = time.perf_counter()
        task = api("task", action="take")["task"]
        took = (time.perf_counter() - began) * 1000
        api("task", action="done", id=task["id"])
        return took

    def list_() -> None:
        assert len(api("task", action="list")["tasks"]) == _OPEN

    return {"task_take": take, "task_list": lambda: milliseconds(list_)}


def fill_finished(store: Path, count: int) -> None:
    """Tasks that `lead` added and `api` finished, each with its first message and delivery."""
    with closing(sqlite3.connect(store, timeout=60)) as db:
        (room_id, lead), (_, api) = (
            db.execute("SELECT room_id, id FROM agents WHERE name = ?", (name,)).fetchone()
            for name in ("lead", "api")
        )
        (last,) = db.execute("SELECT max(id) FROM messages").fetchone()
        rows = [(last + 1 + n, time.time() - count + n, f"old job {n}") for n in range(count)]
        with db:
            for statement in (
                f"""INSERT INTO messages (id, at, body, length, room_id, sender_id, kind,
                                          recipients)
                    VALUES (?1, ?2, ?3, length(?3), {room_id}, {lead}, 'task', 'api')""",
                f"""INSERT INTO tasks (id, created_at, changed_at, title, room_id, state, finished,
                                       author_id, owner_id, addressees, after, paths)
                    VALUES (?1, ?2, ?2, ?3, {room_id}, 'done', 1, {lead}, {api}, '["api"]', '[]',
                            '[]')""",
            ):
                db.executemany(statement, rows)
            db.executemany(
                f"""INSERT INTO deliveries (message_id, thread, read_at, agent_id, room_id,
                        sender_id, steady, is_ask, conversation, verdict, announced)
                    VALUES (?1, ?1, ?2, {api}, {room_id}, {lead}, -1e6, 0, 0, 'noticed', 1)""",
                [row[:2] for row in rows],
            )
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
