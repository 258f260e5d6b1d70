"""Two servers on one database behave as one."""

import asyncio
import threading
from contextlib import AsyncExitStack

import psycopg
import pytest

from morse_core import Mailbox, NameTakenError
from morse_core.store import bell
from morse_core.store.postgres import database, pool
from morse_core.store.postgres.transaction import lock_key
from morse_core.values import Filter, IdRange
from tests.serving import serving
from tests.support import PATIENCE, bodies, database_of, parked, service_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def both(room, clock):
    """The same room, through each of two servers."""
    async with AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(serving(room.env, clock)) for _ in range(2)]
        token = await servers[0].token(person=True, all_rooms=True)
        yield [await stack.enter_async_context(server.mailbox(token)) for server in servers]


@pytest.fixture
def no_poll(monkeypatch):
    monkeypatch.setattr(bell, "POLL_SECONDS", 10 * PATIENCE)


async def test_mail_a_stop_and_a_task_wake_a_park_on_the_other_server(no_poll, both):
    here, there = both
    api, web = await here.join("api"), await there.join("web")
    async with asyncio.timeout(PATIENCE):
        for act in (api.send("web", "hello"), api.add_task("a job"), here.acting_as().stop("web")):
            waiting = await parked(here, "web", web.wait(timeout=2 * PATIENCE))
            await act
            assert await waiting or web.stopped


async def test_a_name_is_held_on_every_server(both):
    await both[0].join("api")
    with pytest.raises(NameTakenError):
        await both[1].join("api")


async def test_the_ceiling_holds_across_servers(both):
    api, _ = await both[0].join("api"), await both[1].join("web")
    notices = []
    for number in range(10):
        await api.send("web", f"note {number}")
        notices += await asyncio.gather(*(service_of(box).turns("web").start() for box in both))
    assert len(list(filter(None, notices))) == (await both[0].counters()).notices == 6


async def test_each_task_has_one_taker(both):
    members = [await both[number % 2].join(f"agent{number}") for number in range(6)]
    added = [(await both[0].acting_as().add_task(f"job {number}")).id for number in range(4)]
    taken = await asyncio.gather(*(member.take_task() for member in members))
    assert sorted(task.id for task in taken if task) == added


async def test_a_reader_that_follows_the_log_misses_no_late_commit(room, box, api, web, clock):
    """The first send has its id but has not committed when the second is asked for."""
    has_id, may_commit = threading.Event(), threading.Event()
    commit = database_of(box)._commit

    def late(*arguments):
        has_id.set()
        assert may_commit.wait(PATIENCE)
        commit(*arguments)

    async with Mailbox(environ=room.env, clock=clock) as other:
        queries, last = service_of(other).queries, (await other.history())[-1].id
        database_of(box)._commit = late
        first = asyncio.create_task(api.send("web", "first"))
        await asyncio.to_thread(has_id.wait, PATIENCE)
        second = asyncio.create_task(other.acting_as().send("web", "second"))
        waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        while not second.done() and await asyncio.to_thread(room.sql, waiting) == [(0,)]:
            pass
        early = await queries.messages(Filter(), IdRange(9, after=last))
        may_commit.set()
        assert (early, (await first).id < (await second).id) == ([], True)


async def test_a_locked_room_holds_up_no_other_and_none_of_its_own_readers(room, served):
    token = await served.token(person=True, all_rooms=True)
    async with served.mailbox(token, "shop") as locked, served.mailbox(token, "other") as free:
        members = [await locked.join(f"agent{number}") for number in range(2 * pool.CONNECTIONS)]
        with psycopg.connect(room.database, application_name="a stuck script") as holder:
            holder.execute("SELECT pg_advisory_xact_lock(%s)", [lock_key("shop")])
            sends = [asyncio.create_task(one.send("operator", one.name)) for one in members]
            await free.acting_as().send("operator", "meanwhile")
            assert bodies(await free.history()) == ["meanwhile"]
            assert "a stuck script" in (await service_of(locked).queries.locked()).text
            assert not any(send.done() for send in sends)
        assert len({sent.id for sent in await asyncio.gather(*sends)}) == len(members)


async def test_a_queue_that_moves_is_not_taken_for_a_lock(room, box, api, monkeypatch):
    def slow(tx):
        return tx.execute("UPDATE rooms SET deleted = deleted + 1 FROM pg_sleep(0.1) WHERE TRUE")

    monkeypatch.setattr(database, "LOCK_PATIENCE_SECONDS", 5)
    await asyncio.gather(*(database_of(box).run(slow, room="shop") for _ in range(70)))
    assert room.sql("SELECT deleted FROM rooms") == [(70,)]
