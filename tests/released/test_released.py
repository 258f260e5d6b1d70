"""The two promises: released programs keep working, and released stores open whole."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from morse_core import Mailbox
from morse_core.config.location import Location
from morse_core.store.engines.sqlite import schema
from tests.released import sample, surface
from tests.support import Clock, bodies, service_of

STORES = sorted(Path(__file__).parent.glob("format-*.db"))
ROOT = Path(__file__).parents[2]
RELEASED_FILES = {
    "morse_core/store/engines/sqlite/migrations/0001_initial.sql": (
        "2bc877427c1ed4be69f9d8d5314882dd2e81d5f7008c745df4678e64692cd62b"
    ),
    "morse_core/store/engines/sqlite/migrations/0002_fleet.sql": (
        "e34398e1e81455785b5ff6233ed9a19d63f929f428ee73c552e3e1447dc00eaa"
    ),
    "morse_core/store/engines/postgres/migrations/0001_initial.sql": (
        "50cd6f5a56d57853dcea90026c4eb5fff96d5b27c7c5cd790ad887181d0ef5bb"
    ),
    "tests/released/postgres-format-1.sql": (
        "d30c76d0df1c95b5fcd9a7ef5e7cc3a043b65b54805ae8e9cd3557df8b3ded99"
    ),
    "tests/released/format-1.db": (
        "f99b6555d9c8b403dc7c98cad29c5c5d3841c2df87a62000dad4b644fe0c1f6c"
    ),
    "tests/released/format-2.db": (
        "22af8670c5635b1f2546e44b0e0be59d714f7931ae625ce263bdf7cf3a1ca025"
    ),
    "morse_core/store/engines/sqlite/migrations/0003_work.sql": (
        "f3f91935e007f529cb024e050a2949798ddd529a51cd7d4deaf94214d9e7eca8"
    ),
    "morse_core/store/engines/postgres/migrations/0002_work.sql": (
        "039c488a940a30265ae114a5947e8a25244722e9a36e501048c9e3b358588e69"
    ),
    "tests/released/postgres-format-2.sql": (
        "a45e64fe27e95bb5cfa23fb9734433eec7be94b2a6fda7b14c31f75ee4a184a0"
    ),
    "tests/released/format-3.db": (
        "3d0965ad29d2f61441f88c4ad661466c5c3fb4cd1f2587f08b0170d9073c0f8a"
    ),
}


def test_nothing_released_has_gone_or_changed():
    assert set(json.loads(surface.PINNED.read_text())) - set(surface.surface()) == set()


@pytest.mark.parametrize("file", RELEASED_FILES)
def test_a_released_migration_or_store_is_never_edited(file):
    assert hashlib.sha256((ROOT / file).read_bytes()).hexdigest() == RELEASED_FILES[file]


def test_everything_new_is_pinned():
    assert set(surface.surface()) - set(json.loads(surface.PINNED.read_text())) == set()
    assert len(STORES) == len(schema.MIGRATIONS)


@pytest.mark.anyio
async def test_no_instance_shows_more_than_its_class(box, api):
    assert [name for one in (box, api) for name in vars(one) if not name.startswith("_")] == []


@pytest.fixture
def clock():
    return Clock(*sample.WRITTEN_AT)


@pytest.fixture(params=STORES, ids=lambda path: path.stem)
def old_store(request, room):
    room.home.mkdir()
    shutil.copy(request.param, room.store)
    return room.store


@pytest.mark.anyio
async def test_a_released_store_opens_whole(old_store, room, clock):
    has_work = room.sql("PRAGMA user_version") >= [(3,)]
    async with Mailbox("shop", path=old_store, environ={}, clock=clock) as box:
        if has_work:
            await check_has_work(box)
        await check_is_whole(box)


KILLED_BEFORE_ITS_COMMIT = """
import asyncio, os, signal
from morse_core import service
from morse_core.store.engines.sqlite import schema

def upgrade_and_die(connection, *rest, upgrade=schema.bring_up_to_date):
    connection.execute("PRAGMA cache_size = 1")  # so that the changes reach the disk
    upgrade(connection, *rest)
    os.kill(os.getpid(), signal.SIGKILL)

schema.bring_up_to_date = upgrade_and_die
asyncio.run(service.connect().queries.count())
"""


@pytest.mark.anyio
@pytest.mark.parametrize("old_store", STORES[:-1], ids=lambda path: path.stem, indirect=True)
async def test_a_released_store_opens_whole_after_a_killed_upgrade(old_store, room, clock):
    before = room.sql("PRAGMA user_version"), room.sql("SELECT * FROM sqlite_schema")
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_ITS_COMMIT], env=room.env)
    assert killed.returncode == -signal.SIGKILL
    assert (room.sql("PRAGMA user_version"), room.sql("SELECT * FROM sqlite_schema")) == before
    async with Mailbox("shop", path=old_store, environ={}, clock=clock) as box:
        await check_is_whole(box)


async def check_has_work(box):
    """Checks the code, usage and token that `sample` has written since 0.3."""
    room = service_of(box).other("other")
    [task] = await room.queries.tasks(finished=True, after=0, limit=9)
    assert (task.note, (task.branch, task.commit), task.landed) == (
        "Paged by 100",
        sample.CODE,
        False,
    )
    assert await room.queries.changes() == [sample.CHANGES]
    usage = {agent.name: agent.usage for agent in await room.queries.roster()}
    assert usage == {"builder": sample.USAGE, "operator": None}
    assert [(token.name, token.room) for token in await room.tokens.listed()] == [
        ("later", "other")
    ]


async def check_is_whole(box):
    """Checks that the store has the mail and the agents that `sample` wrote."""
    assert await service_of(box).maintenance.audit() == []
    api, web = await box.roster()
    assert (api.role, api.description, api.skills) == ("backend", "Owns the API", ("sql",))
    assert (api.status, api.note, api.presence) == ("working", "migrating", "offline")
    assert (web.name, web.harness, web.unread, web.notices) == ("Wéb", "codex", 3, 1)
    assert [mute.sender for mute in await service_of(box).queries.mutes("wéb")] == ["api"]
    assert [(room.name, room.unread) for room in await service_of(box).queries.rooms()] == [
        ("other", 1),
        ("shop", 1),
    ]
    assert len(await box.history()) == 12
    question, answer = await box.thread("t3")
    assert (question.subject, question.kind, answer.body) == (
        "Ports",
        "ask",
        "8080, 数据库 too",
    )
    assert await box.history(query="数据 TOO") == [answer]
    assert [one.state for one in await box.acting_as().receipts([3, 4])] == ["replied", "read"]
    books = await box.counters()
    assert (books.deliveries, books.conversation, books.noticed, books.pulled) == (8, 2, 1, 1)
    assert [*books.suppressed.values()] == [1, 1, 2, 0, 0, 0]

    copies, muted = await (await box.join("wéb")).inbox()
    assert (copies.repeats, copies.inlined, muted.body) == (2, True, "nul \0 and escape \x1b")
    assert bodies(await (await box.join("later")).inbox()) == ["welcome"]
    back = await box.join("api")
    assert [message.redelivered for message in await back.inbox()] == [True]
    await box.acting_as().reply("t8", "go ahead")
    assert (await back.wait_for_reply("t8")).reply.body == "go ahead"
    service_of(box).connection.location = Location("renamed", sample.ORIGIN)
    assert (await service_of(box).maintenance.audit(), await box.message(4), box.room) == (
        [],
        answer,
        "shop",
    )


def test_a_released_store_has_the_schema_of_a_new_one(old_store, room):
    def layout():
        room.json("roster")
        return sorted(room.sql("SELECT type, name, tbl_name, sql FROM sqlite_schema"), key=str)

    migrated = layout()
    shutil.rmtree(room.home)
    assert migrated == layout()
