"""Builds a large room quickly, by writing the rows that a year of ordinary use would leave."""

import asyncio
import atexit
import itertools
import os
import random
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from benchmarks.scale import scaled
from morse_core import Mailbox
from morse_core.store.engines.sqlite import schema

MESSAGES, AGENTS = 1_000_000, 100
COMMON_WORDS = ["the", "is", "build", "test", "schema", "deploy", "export", "route", "cache", "and"]
_YEAR = 365 * 86400
_BATCH = 20_000


def fill(path: Path, *, room: str, messages: int, agents: int) -> None:
    """Agents `agent0`, `agent1`, … in threads of a question, its answer and two plain messages."""
    asyncio.run(_join(path, room, agents))
    dice = random.Random(1)
    words = [*COMMON_WORDS, *(f"word{number}" for number in range(20_000))]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    text = dice.choices(words, cum_weights=zipf, k=messages + 24)  # each body is a piece of it
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA cache_size = -400000")
        (room_id,) = db.execute("SELECT id FROM rooms WHERE name = ?", (room,)).fetchone()
        members = db.execute("SELECT id, name FROM agents WHERE room_id = ?", (room_id,)).fetchall()
        (last,) = db.execute("SELECT max(id) FROM messages").fetchone()
        began = time.time() - _YEAR - 3600
        for start in range(0, messages, _BATCH):
            said, delivered = [], []
            for number in range(start, min(messages, start + _BATCH)):
                message_id, step = last + 1 + number, number % 4
                if step == 0:
                    pair = dice.sample(members, 2)
                (sender, _), (reader, to) = pair[step % 2], pair[1 - step % 2]
                kind = ("ask", "reply", "message", "message")[step]
                parent = message_id - 1 if step == 1 else None
                at = began + _YEAR * number / messages
                first = dice.randrange(messages)
                body = " ".join(text[first : first + dice.randint(6, 24)])
                said.append((message_id, room_id, parent, sender, kind, at, len(body), to, body))
                verdict = "conversation" if step < 2 else dice.choice(("noticed", "coalesced"))
                replied_at = at + 2 if step == 0 else None
                delivered.append(
                    (
                        *(message_id, reader, room_id, sender, parent or message_id),
                        *(step == 0, step < 2, verdict, at + 1, replied_at),
                    )
                )
            _insert(db, said, delivered)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def large_store(path: Path) -> None:
    """A million messages and 100 members in the room `shop`. Each run fills it only once."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(_large_store(), path)
    _sync(path)


def format_1_store(path: Path) -> None:
    """The same room, as the first release would have kept it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"""PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL;
                PRAGMA synchronous = OFF; PRAGMA cache_size = -400000;
                PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = 1;
                {schema.MIGRATIONS[0].read_text()}"""
        )
        db.execute("ATTACH ? AS large", [str(_large_store())])
        with db:
            for table in ("rooms", "agents", "messages", "deliveries"):
                # `token` has since been renamed, and is empty in this store.
                names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
                columns = ", ".join(name for name in names if name != "token")
                db.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM large.{table}")
            db.execute(
                "INSERT INTO search (rowid, room, words) SELECT id, room_id, body FROM messages"
            )
        db.execute("PRAGMA main.journal_mode = WAL")
    _sync(path)


def _sync(path: Path) -> None:
    """Or the first timed commits would wait behind all of it."""
    with path.open() as file:
        os.fsync(file.fileno())


@cache
def _large_store() -> Path:
    path = Path(tempfile.mkdtemp(prefix="morse-bench-"), "large.db")
    atexit.register(shutil.rmtree, path.parent)
    fill(path, room="shop", messages=scaled(MESSAGES), agents=AGENTS)
    return path


def backlog(path: Path, sender: str, reader: str, count: int, *, one_thread: bool = False) -> None:
    """Unread mail between two agents that have joined: each on its own thread, or all on one."""
    with closing(sqlite3.connect(path, timeout=60)) as db, db:
        (room, source), (_, target) = (
            db.execute("SELECT room_id, id FROM agents WHERE name = ?", (name,)).fetchone()
            for name in (sender, reader)
        )
        (last,) = db.execute("SELECT max(id) FROM messages").fetchone()
        root = last + 1 if one_thread else None
        rows = [(last + 1 + n, root if n else None, f"note {n}") for n in range(count)]
        db.executemany(
            f"""INSERT INTO messages (id, parent, body, length, room_id, sender_id, kind, at,
                                      recipients)
                VALUES (?1, ?2, ?3, length(?3), {room}, {source}, 'message', {time.time()}, ?4)""",
            [(*row, reader) for row in rows],
        )
        db.executemany(
            f"""INSERT INTO deliveries (message_id, thread, agent_id, room_id, sender_id, steady,
                                        is_ask, conversation, verdict)
                VALUES (?, ?, {target}, {room}, {source}, -1e6, 0, 0, 'pending')""",
            [(number, parent or number) for number, parent, _ in rows],
        )
        if one_thread:
            sql = "INSERT INTO thread_members VALUES (?1, ?2, ?3, NULL), (?1, ?4, NULL, ?2)"
            db.execute(sql, (root, source, last + count, target))


def _insert(db, said, delivered):
    with db:
        db.executemany(
            """INSERT INTO messages (id, room_id, parent, sender_id, kind, at, length, recipients,
                                     body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            said,
        )
        db.executemany(
            "INSERT INTO search (rowid, room, words) VALUES (?, ?, ?)",
            [(row[0], row[1], row[-1]) for row in said],
        )
        db.executemany(
            """INSERT INTO deliveries (message_id, agent_id, room_id, sender_id, thread, is_ask,
                   conversation, verdict, read_at, replied_at, steady, announced)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, -1e6, 1)""",
            delivered,
        )


async def _join(path: Path, room: str, agents: int) -> None:
    async with Mailbox(room, path=path, environ={}) as mailbox:
        for number in range(agents):
            skills = [COMMON_WORDS[2 + number % 7]]
            member = await mailbox.join(f"agent{number}", role="engineer", skills=skills)
            await member.leave()
