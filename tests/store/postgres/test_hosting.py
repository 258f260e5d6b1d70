"""PostgreSQL as hosts set it up: behind a pooler, short of connections, and with other defaults."""

import asyncio

import pytest

from morse_core import Mailbox, NameTakenError
from morse_core.store.engines import bell
from morse_core.store.engines.postgres import leases, listener, poolers
from tests.store.postgres.pgbouncer import pgbouncer
from tests.store.postgres.test_outages import health
from tests.support import PATIENCE, bodies, eventually, parked
from tests.support.serving import serving


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "server_round_robin": 1, "min_pool_size": 2},
        {"pool_mode": "statement"},
    ],
    ids=["transaction", "round robin", "statement"],
)
def test_a_pooler_that_shares_sessions_is_refused_by_name(room, cluster, settings):
    with pgbouncer(cluster, room.database, **settings) as url:
        for command in (["serve", "--port", "0"], ["token", "list"]):
            said = room.error(*command, MORSE_DB=url)
            assert "PgBouncer" in said
            assert "pool_mode = session" in said
            assert cluster.password not in said
    assert room.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(0,)]


@pytest.mark.anyio
async def test_a_pooler_in_session_mode_carries_a_wake(room, cluster, box, api, monkeypatch):
    monkeypatch.setattr(bell, "POLL_SECONDS", 10 * PATIENCE)
    with pgbouncer(cluster, room.database, pool_mode="session") as url:
        async with Mailbox(environ=room.env | {"MORSE_DB": url}) as pooled:
            web = await pooled.join("web")
            waiting = await parked(box, "web", web.wait(timeout=2 * PATIENCE))
            await api.send("web", "hello")
            assert bodies(await asyncio.wait_for(waiting, PATIENCE)) == ["hello"]


@pytest.mark.anyio
async def test_no_setting_outlasts_its_transaction(room, cluster, monkeypatch):
    """Everything shares one PostgreSQL session here, as if the pooler had gone unnoticed."""
    monkeypatch.setattr(poolers, "check", lambda *_: None)
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND setting != reset_val"
    with pgbouncer(cluster, room.database, pool_mode="transaction", default_pool_size=1) as url:
        async with Mailbox(environ=room.env | {"MORSE_DB": url}) as pooled:
            await (await pooled.join("api")).send("operator", "hello")
            assert bodies(await pooled.history(query="hello")) == ["hello"]
            renewed = room.sql("SELECT uptime FROM leases")
            await asyncio.to_thread(
                eventually, lambda: room.sql("SELECT uptime FROM leases") != renewed
            )
            room.database = url
            assert set(room.sql(changed)) <= {("application_name",), ("client_encoding",)}


@pytest.mark.anyio
async def test_acknowledged_mail_survives_a_crash_where_commits_are_not_synced(room, cluster):
    cluster.sql(f"ALTER DATABASE {room.database.rpartition('/')[2]} SET synchronous_commit = off")
    async with Mailbox(environ=room.env) as box:
        api = await box.join("api")
        for number in range(100):
            await api.send("operator", f"note {number}")
        cluster.crash(), cluster.start()
    assert room.sql("SELECT count(*) FROM messages WHERE kind = 'message'") == [(100,)]


@pytest.mark.anyio
async def test_a_server_whose_listener_gets_no_connection_says_so_and_keeps_its_agents(
    room, cluster, clock, box, caplog, monkeypatch
):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.1)
    name = room.database.rpartition("/")[2]
    cluster.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{cluster.password}' IN ROLE morse")
    limited = room.env | {"MORSE_DB": room.database.replace("//morse:", f"//{name}:")}
    await box.join("api")  # its lease keeps the clock of all the leases going

    async def until(check):
        await asyncio.to_thread(eventually, check)

    async with serving(limited, clock) as server:
        token = await server.token(person=True, all_rooms=True)
        await until(lambda: health(server) == 200)
        cluster.sql(f"ALTER ROLE {name} CONNECTION LIMIT 1")
        async with server.mailbox(token) as remote:
            await remote.join("web")
            await until(lambda: health(server) == 503 and listener.DEAF in caplog.text)
            await until(lambda: "too many connections" in caplog.text)
            room.sql("UPDATE leases SET uptime = uptime - 100")
            await until(lambda: len(room.sql(leases.LIVE)) == 2)
            with pytest.raises(NameTakenError):
                await box.join("web")
            cluster.sql(f"ALTER ROLE {name} CONNECTION LIMIT -1")
            await until(lambda: health(server) == 200)
    assert "Can listen for other servers' mail again" in caplog.text


@pytest.mark.anyio
async def test_times_are_read_exactly_where_floats_are_rounded(room, cluster, clock):
    cluster.sql(f"ALTER DATABASE {room.database.rpartition('/')[2]} SET extra_float_digits = 0")
    clock.advance(0.1234567)
    async with Mailbox(environ=room.env, clock=clock) as box:
        sent = await box.acting_as().send("operator", "hello")
        assert (await box.message(sent.id)).at == clock.wall
