"""Bringing a store up to date, tried with a second migration that the test supplies."""

import subprocess
import sys

import pytest

from morse_core import Mailbox, StoreError
from morse_core.store.sqlite import schema

NEXT_VERSION = """
import asyncio, pathlib, sys
from morse_core import Mailbox
from morse_core.store.sqlite import schema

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
