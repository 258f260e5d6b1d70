"""What was reported as filed is on disk. Reads are not synced, and a lost one is flagged."""

import os
from pathlib import Path

import pytest

from morse_core import Mailbox
from morse_core.store.engines.sqlite import doorbell
from morse_core.store.engines.sqlite.database import Database
from tests.support import service_of

pytestmark = pytest.mark.anyio
_FULL = 2


class Disk:
    """Keeps the store's files as they were at the last commit that SQLite was told to sync."""

    def __init__(self, store, monkeypatch):
        self._files, self._monkeypatch = [store, Path(f"{store}-wal")], monkeypatch
        self.syncs = 0
        commit = Database._commit

        def watched(database, tx):
            commit(database, tx)
            if tx.changes and tx.value("PRAGMA synchronous") == _FULL:
                self._synced = [file.read_bytes() for file in self._files]
                self.syncs += 1

        monkeypatch.setattr(Database, "_commit", watched)

    async def cut_power(self, box):
        connection, synced = service_of(box).connection, self._synced
        fifo = connection.database.bells / connection.bell.name
        await box.close()
        for file, content in zip(self._files, synced, strict=True):
            file.write_bytes(content)
        os.mkfifo(fifo)  # that nobody reads
        self._monkeypatch.setattr(doorbell, "this_boot", lambda: "the next boot")


@pytest.fixture
def disk(room, monkeypatch):
    return Disk(room.store, monkeypatch)


async def inbox_afterwards(room, name):
    async with Mailbox(environ=room.env) as box:
        mail = await (await box.join(name)).inbox()
        assert await service_of(box).maintenance.audit() == []
        return [(message.body, message.redelivered) for message in mail]


async def test_mail_that_was_read_since_the_last_sync_comes_again_flagged(
    disk, room, box, api, web
):
    await api.send("web", "read and synced"), await web.inbox(), await web.register()
    await api.send("web", "read, but not synced")
    before = disk.syncs
    assert (len(await web.inbox()), await web.inbox(), disk.syncs) == (1, [], before)
    await disk.cut_power(box)
    assert await inbox_afterwards(room, "web") == [("read, but not synced", True)]


async def test_a_command_that_read_mail_leaves_a_sign_of_it(disk, room, box, api):
    await box.acting_as("web").register()
    await api.send("web", "hello")
    assert len(await box.acting_as("web").inbox()) == 1
    await disk.cut_power(box)
    assert await inbox_afterwards(room, "web") == [("hello", True)]


async def test_mail_that_nobody_could_have_read_is_not_flagged(disk, room, box, api):
    await api.send("later", "hello", queue=True)
    await disk.cut_power(box)
    assert await inbox_afterwards(room, "later") == [("hello", False)]


CHANGES = {
    "send": lambda api, person: api.send("web", "hello"),
    "ask": lambda api, person: api.ask("web", "well?", timeout=0),
    "add a task": lambda api, person: api.add_task("second"),
    "take a task": lambda api, person: api.take_task(),
    "cancel a task": lambda api, person: person.cancel_task(3),
    "status": lambda api, person: api.set_status("blocked", "need a password"),
    "stop": lambda api, person: person.stop("api"),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_what_was_reported_as_done_is_on_disk(change, disk, room, clock, box, api, web):
    async def state(box):
        agents = [(agent.status, agent.stop) for agent in await box.roster()]
        said = [message for message in await box.history() if message.kind != "system"]
        return said, await box.tasks(finished=True), agents

    await api.add_task("first", to="api")
    before = await state(box)
    await CHANGES[change](api, box.acting_as())
    after = await state(box)
    await disk.cut_power(box)
    async with Mailbox(environ=room.env, clock=clock) as again:
        assert before != after == await state(again)
