"""A database that a released morse wrote opens whole."""

from pathlib import Path

import psycopg
import pytest

from morse_core import Mailbox
from morse_core.store.engines.postgres import schema
from tests.released import sample, test_released
from tests.support import Clock, Room, eventually

pytestmark = pytest.mark.anyio

_COLUMNS = """SELECT table_name, column_name, data_type, column_default, is_nullable
              FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1, 2"""


@pytest.fixture
def clock():
    return Clock(*sample.WRITTEN_AT)


def load_released(room, number):
    rows = Path(test_released.__file__).with_name(f"postgres-format-{number}.sql")
    with psycopg.connect(room.database) as connection:
        for script in (*schema.MIGRATIONS[:number], rows):
            connection.execute(script.read_bytes())


async def check_is_whole(room, clock):
    async with Mailbox(environ=room.env, clock=clock) as box:
        await test_released.check_is_whole(box)
    assert room.sql("SELECT format FROM morse_store") == [(len(schema.MIGRATIONS),)]
    assert "Page the export" in room.run("task", "list", "--all", MORSE_ROOM="other").stdout
    assert room.sql("SELECT name FROM tokens JOIN grants USING (name)") == [("later",)]


@pytest.mark.parametrize("number", range(1, len(schema.MIGRATIONS) + 1))
async def test_a_released_database_opens_whole(room, clock, cluster, number):
    load_released(room, number)
    if number >= 2:
        async with Mailbox(environ=room.env, clock=clock) as box:
            await test_released.check_has_work(box)
    await check_is_whole(room, clock)
    with cluster.scratch_database() as url, Room(room.folder, url, fresh=False) as new:
        new.json("token", "list")
        assert room.sql(_COLUMNS) == new.sql(_COLUMNS)


async def test_an_upgrade_that_is_killed_midway_loses_nothing(room, clock):
    load_released(room, 1)
    before = room.sql(_COLUMNS)
    with psycopg.connect(room.database) as holder:
        holder.execute("LOCK TABLE requests")  # which is changed after most other tables
        upgrade = room.start("token", "list")
        eventually(lambda: room.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        upgrade.kill(), upgrade.wait()
    assert (room.sql("SELECT format FROM morse_store"), room.sql(_COLUMNS)) == ([(1,)], before)
    await check_is_whole(room, clock)
