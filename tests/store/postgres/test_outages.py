"""The database goes away, or an answer from it does."""

import asyncio
import urllib.error
import urllib.request

import pytest

from morse_core import Mailbox, StoreError
from morse_core.store.engines.postgres import database as engine
from tests.support import PATIENCE, bodies, database_of, eventually, parked
from tests.support.proxy import Proxy

ANSWER_TO_A_WRITE = b"INSERT 0 1\x002\0\0\0\x04n\0\0\0\x04C\0\0\0\x0bCOMMIT"
"""An INSERT's end, two acknowledgements of the next statement, and that COMMIT's end."""


@pytest.fixture
async def proxy(cluster):
    async with Proxy(cluster.port) as between:
        yield between


@pytest.fixture
async def far(room, proxy, cluster, clock):
    """A mailbox whose connections to the database pass through the proxy."""
    url = room.database.replace(f"127.0.0.1:{cluster.port}", proxy.url.removeprefix("http://"))
    async with Mailbox(environ=room.env | {"MORSE_DB": url}, clock=clock) as mailbox:
        yield mailbox


def health(room):
    try:
        with urllib.request.urlopen(f"{room.url}/healthz", timeout=PATIENCE) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def test_a_crash_fails_the_health_check_and_a_park_carries_on(room, cluster):
    api, web = room.serve().join("api", "web")
    park = web.start("wait", timeout_seconds=600)
    room.await_parked("web")
    assert health(room) == 200
    cluster.crash()
    try:
        eventually(lambda: health(room) == 503)
    finally:
        cluster.start()
    eventually(lambda: health(room) == 200)
    api("send", to=["web"], body="still there?")
    assert bodies(park.value()["messages"]) == ["still there?"]
    lines = room.sql("SELECT body FROM messages WHERE kind = 'system' ORDER BY body")
    assert lines == [("api joined",), ("web joined",)]


@pytest.mark.anyio
async def test_a_write_in_an_outage_fails_clearly_and_a_park_outlasts_it(
    far, proxy, cluster, box, api, monkeypatch
):
    web = await far.join("web")
    waiting = await parked(box, "web", web.wait(timeout=PATIENCE))
    monkeypatch.setattr(engine, "LOCK_PATIENCE_SECONDS", 0.5)
    proxy.port = 0
    proxy.cut()
    with pytest.raises(StoreError, match=r"Cannot connect.*Nothing was written") as failed:
        await web.send("api", "lost")
    assert cluster.password not in str(failed.value)
    monkeypatch.undo()
    await api.send("web", "sent meanwhile")
    proxy.port = cluster.port
    assert (bodies(await waiting), await api.inbox()) == (["sent meanwhile"], [])


@pytest.mark.anyio
async def test_a_commit_whose_answer_is_lost_takes_effect_once(far, proxy, box, web):
    person = far.acting_as()
    await person.send("web", "first")
    proxy.lose_answer_with = ANSWER_TO_A_WRITE
    sent = await person.send("web", "once")
    assert ([m.id for m in await box.history(query="once")], proxy.lost) == ([sent.id], 1)


@pytest.mark.anyio
async def test_a_commit_that_cannot_be_checked_is_called_unknown(far, proxy, web, monkeypatch):
    person = far.acting_as()
    await person.send("web", "first")
    monkeypatch.setattr(engine, "LOCK_PATIENCE_SECONDS", 2)
    proxy.lose_answer_with, proxy.port = ANSWER_TO_A_WRITE, 0
    with pytest.raises(StoreError, match="unknown"):
        await person.send("web", "perhaps")


@pytest.mark.anyio
async def test_work_whose_connection_ends_before_its_commit_is_done_again(room, box, api):
    runs = []

    def work(tx):
        runs.append(tx.rowcount("UPDATE rooms SET deleted = deleted + 1"))
        if len(runs) == 1:
            tx.value("SELECT pg_terminate_backend(pg_backend_pid())")

    await database_of(box).run(work, room="shop", is_change=True)
    assert (runs, room.sql("SELECT deleted FROM rooms")) == ([1, 1], [(1,)])


@pytest.mark.anyio
async def test_a_dead_servers_lease_runs_out_and_its_mail_comes_again(room, box, api):
    (web,) = await asyncio.to_thread(lambda: room.serve().join("web"))
    await api.send("web", "in flight")
    await asyncio.to_thread(web, "inbox")
    room.host.kill(), room.host.wait(), web.kill()
    assert [agent.online for agent in await box.roster()] == [True, True]
    process = "SELECT split_part(session_id, '-', 1) FROM sessions WHERE client IS NOT NULL"
    room.sql(f"UPDATE leases SET uptime = uptime - 20 WHERE process IN ({process})")
    (again,) = await (await box.join("web")).inbox()
    assert (again.body, again.redelivered) == ("in flight", True)


@pytest.mark.anyio
async def test_closing_while_it_connects_leaves_no_connection_and_no_lease(room):
    async with Mailbox(environ=room.env) as box:
        joining = asyncio.create_task(box.join("web"))
        await asyncio.sleep(0)
    await asyncio.gather(joining, return_exceptions=True)
    assert (database_of(box).is_connected, room.sql("SELECT * FROM leases")) == (False, [])
