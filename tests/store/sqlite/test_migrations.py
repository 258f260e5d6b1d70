"""Bringing a store up to date, tried with format 1 and with a migration that the test supplies."""

import json
import shutil
import subprocess
import sys

import pytest

from morse_core import Mailbox, StoreError
from morse_core.store.engines.sqlite import schema
from tests.released.test_released import STORES
from tests.support import bodies

NEXT_VERSION = """
import asyncio, pathlib, sys
from morse_core import Mailbox
from morse_core.store.engines.sqlite import schema

async def main():
    async with Mailbox() as mailbox:
        await mailbox.acting_as().send("operator", sys.argv[2])

schema.MIGRATIONS.append(pathlib.Path(sys.argv[1]))
sys.stdin.read()
asyncio.run(main())
"""


def test_migrations_are_numbered_without_gaps():
    numbers = [int(path.name.partition("_")[0]) for path in schema.MIGRATIONS]
    assert numbers == list(range(1, len(numbers) + 1))


def test_processes_that_start_at_once_migrate_once(room):
    room.run("send", "operator", "before")
    migration = room.folder / "next.sql"
    migration.write_text("CREATE TABLE runs (n);\n-- a comment;\nINSERT INTO runs VALUES (1);\n")
    command = [sys.executable, "-c", NEXT_VERSION, migration]
    starts = [
        subprocess.Popen([*command, str(n)], env=room.env, stdin=subprocess.PIPE) for n in range(6)
    ]
    for start in starts:
        start.stdin.close()
    assert [start.wait() for start in starts] == [0] * 6
    assert room.sql("SELECT count(*) FROM runs") == [(1,)]
    assert room.sql("SELECT count(*) FROM messages") == [(7,)]
    assert room.sql("PRAGMA user_version") == [(len(schema.MIGRATIONS) + 1,)]


@pytest.mark.anyio
async def test_a_migration_that_fails_changes_nothing(room, monkeypatch):
    room.run("send", "operator", "before")
    before = room.sql("SELECT * FROM sqlite_schema"), room.sql("PRAGMA user_version")
    migration = room.folder / "next.sql"
    migration.write_text("DROP TABLE messages;\nSELECT nonsense FROM nowhere;\n")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, migration])
    async with Mailbox(environ=room.env) as mailbox:
        with pytest.raises(StoreError, match="nowhere"):
            await mailbox.history()
    assert (room.sql("SELECT * FROM sqlite_schema"), room.sql("PRAGMA user_version")) == before


UPGRADE_THAT_HALTS = """
import asyncio, sys
from morse_core import service

def halt(done, total):
    if done > total / 2:
        print(done, total, flush=True)
        sys.stdin.read()

asyncio.run(service.connect(on_upgrade=halt).queries.count())
"""


@pytest.fixture
def halted_upgrade(room):
    """A process that is half way through upgrading a store of format 1."""
    room.home.mkdir()
    shutil.copy(STORES[0], room.store)
    room.sql(
        """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
           INSERT INTO messages (room_id, sender_id, kind, at, length, recipients, body)
           SELECT room_id, sender_id, kind, at, 9, recipients, 'filler ' || i
           FROM n, messages WHERE id = 3"""
    )
    before = room.sql("SELECT * FROM messages"), room.sql("SELECT * FROM deliveries")
    command, pipe = [sys.executable, "-c", UPGRADE_THAT_HALTS], subprocess.PIPE
    with subprocess.Popen(command, env=room.env, stdin=pipe, stdout=pipe) as process:
        done, total = map(int, process.stdout.readline().split())
        assert done < total == len(before[0])
        yield process, before
        process.kill()


def test_an_upgrade_that_is_killed_midway_loses_nothing(room, halted_upgrade):
    process, before = halted_upgrade
    process.kill(), process.wait()
    assert room.sql("PRAGMA user_version") == [(1,)]
    assert (room.sql("SELECT * FROM messages"), room.sql("SELECT * FROM deliveries")) == before
    assert bodies(room.json("search", "filler 19999")["messages"]) == ["filler 19999"]
    assert room.sql("PRAGMA user_version") == [(len(schema.MIGRATIONS),)]


def test_a_hook_does_not_wait_for_an_upgrade(room, halted_upgrade):
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "one"})
    hook = room.run("hook", "claude", stdin=event, agent="api")
    assert (hook.returncode, hook.stdout) == (0, "")
    assert "being upgraded" in (room.home / "hook-errors.log").read_text()
