"""Two servers on one database behave as one."""

import asyncio
import threading
from contextlib import AsyncExitStack

import psycopg
import pytest

from morse_core import Mailbox, MorseError, NameTakenError
from morse_core.mcp_server.toolbox import Toolbox
from morse_core.service.remote import addresses
from morse_core.store.engines import bell
from morse_core.store.engines.postgres import database, pool
from morse_core.store.engines.postgres.transaction import lock_key
from morse_core.types.log import Filter, IdRange
from tests.server.test_http import Caller, signed
from tests.support import PATIENCE, bodies, database_of, parked, service_of
from tests.support.proxy import Proxy
from tests.support.serving import serving

pytestmark = pytest.mark.anyio


@pytest.fixture
async def servers(room, clock):
    async with serving(room.env, clock) as one, serving(room.env, clock) as other:
        yield one, other


@pytest.fixture
async def both(servers):
    """The same room, through each of two servers."""
    async with AsyncExitStack() as stack:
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


async def test_a_machine_keeps_one_place_for_a_store_whichever_server_it_reaches(both):
    here, there = both
    await here.roster()
    first = here.path
    assert there.path != first
    await there.roster()
    assert (here.path, there.path) == (first, first)
    addresses.remember(service_of(there).settings.home, service_of(there).url, "another database")
    assert (here.path, there.path == first) == (first, False)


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
    commit = database_of(box)._runner._commit

    def late(*arguments):
        has_id.set()
        assert may_commit.wait(PATIENCE)
        commit(*arguments)

    async with Mailbox(environ=room.env, clock=clock) as other:
        queries, last = service_of(other).queries, (await other.history())[-1].id
        database_of(box)._runner._commit = late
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
            probe = asyncio.create_task(service_of(locked).queries.locked())
            while not probe.done():
                await free.acting_as().send("operator", "a busy neighbour")
            assert "a stuck script" in probe.result().text
            assert not any(send.done() for send in sends)
        assert len({sent.id for sent in await asyncio.gather(*sends)}) == len(members)


async def test_a_queue_that_moves_keeps_its_order_and_is_not_taken_for_a_lock(
    box, api, monkeypatch
):
    done, tenth = [], threading.Event()

    def start(number):
        def slow(tx):
            tx.execute("UPDATE rooms SET deleted = deleted + 1 FROM pg_sleep(0.1) WHERE TRUE")
            done.append(number)
            if number == 10:
                tenth.set()

        return asyncio.create_task(database_of(box).run(slow, room="shop", is_change=True))

    monkeypatch.setattr(database, "LOCK_PATIENCE_SECONDS", 5)
    writes = [start(number) for number in range(70)]
    await asyncio.to_thread(tenth.wait, PATIENCE)
    await asyncio.gather(*writes, start(70))
    assert done == list(range(71))


async def test_a_server_whose_link_only_looks_alive_takes_no_mail(servers, box, api):
    first, second = servers
    token = await first.token("web")
    async with Proxy(first.port) as proxy, first.mailbox(token, url=proxy.url) as far:
        web = await far.join("web")
        waiting = await parked(box, "web", web.wait(timeout=PATIENCE))
        (stale,) = first.server._state.store._connections["shop"].sessions
        (link,), proxy.port = proxy.links, second.port
        link.stall(PATIENCE)
        link.to_client.transport.abort()
        await web.receipts([])
        await api.send("web", "first")
        assert bodies(await waiting) == ["first"]
        await api.send("web", "second")
        with pytest.raises(MorseError):
            await stale.open()
        assert [(m.body, m.redelivered) for m in await web.inbox()] == [("second", False)]


async def test_a_restarted_agent_waits_for_another_server_to_free_its_name(servers, box):
    first, second = servers
    token = await first.token("web")
    async with Proxy(first.port) as proxy:
        killed = first.mailbox(token, url=proxy.url)
        await killed.join("web")
    async with second.mailbox(token) as again:
        await Toolbox(service_of(again)).start()
        await killed.close()
        lines = bodies(await box.history())
        assert lines == ["web joined", "web went offline", "web is back"]


async def test_one_taken_name_keeps_no_other_from_coming_back(room, box, clock):
    names = [f"agent{number}" for number in range(6)]
    for name in names:
        await box.join(name)
    first = next(iter(service_of(box).connection.sessions)).standing.name
    room.sql("DELETE FROM sessions")  # as when its lease has run out
    async with Mailbox(environ=room.env, clock=clock) as other, asyncio.timeout(PATIENCE):
        await other.join(first)
        database_of(box)._listener.generation += 1
        while not all(agent.online for agent in await other.roster()):
            await asyncio.sleep(0.05)
    assert room.sql("SELECT count(*) FROM sessions") == [(len(names) - 1,)]


@pytest.fixture
async def callers(servers):
    """One `/mcp` client, at each of the two servers."""
    token = await servers[0].token("bare")
    async with signed(servers[0], token) as one, signed(servers[1], token) as other:
        yield Caller(one), Caller(other)


async def test_a_caller_of_mcp_that_changes_servers_gets_mail_once(callers, box, api):
    await callers[0]("roster"), await api.send("bare", "hello")
    assert [(await caller("inbox"))["count"] for caller in callers * 2] == [1, 0, 0, 0]


async def test_a_cancel_ends_a_park_of_mcp_on_the_other_server(callers, box, api):
    here, there = callers
    waiting = await parked(box, "bare", here("wait", id=7, timeout_seconds=PATIENCE))
    await there.post("notifications/cancelled", {"requestId": 7})
    await api.send("bare", "after the cancel")
    assert (await waiting)["messages"] == []
    assert bodies((await here("inbox"))["messages"]) == ["after the cancel"]
