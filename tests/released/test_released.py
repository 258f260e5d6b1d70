"""The two promises: released programs keep working, and released stores open whole."""

import json
import shutil
from pathlib import Path

import pytest

from morse_core import Mailbox
from morse_core.config.location import Location
from morse_core.store.engines.sqlite import schema
from tests.released import sample, surface
from tests.support import bodies, service_of

STORES = sorted(Path(__file__).parent.glob("format-*.db"))


def test_nothing_released_has_gone_or_changed():
    assert set(json.loads(surface.PINNED.read_text())) - set(surface.surface()) == set()


def test_everything_new_is_pinned():
    assert set(surface.surface()) - set(json.loads(surface.PINNED.read_text())) == set()
    assert len(STORES) == len(schema.MIGRATIONS)


@pytest.mark.anyio
async def test_no_instance_shows_more_than_its_class(box, api):
    assert [name for one in (box, api) for name in vars(one) if not name.startswith("_")] == []


@pytest.fixture(params=STORES, ids=lambda path: path.stem)
def old_store(request, room):
    room.home.mkdir()
    shutil.copy(request.param, room.store)
    return room.store


@pytest.mark.anyio
async def test_a_released_store_opens_whole(old_store, clock):
    async with Mailbox("shop", path=old_store, environ={}, clock=clock) as box:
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
