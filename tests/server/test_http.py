"""`/mcp`, `/healthz` and `/metrics`."""

import asyncio
import itertools
import json
import os
import sqlite3
from contextlib import aclosing, closing

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support import bodies, parked, service_of

pytestmark = pytest.mark.anyio


class Caller:
    """A client with no SDK, which keeps no session."""

    def __init__(self, http):
        self.http, self.ids = http, itertools.count(1)

    def post(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        return self.http.post("/mcp", json=message)

    async def __call__(self, tool, id=None, **arguments):
        call = {"name": f"morse_{tool}", "arguments": arguments}
        response = await self.post("tools/call", call, id=id or next(self.ids))
        events = [line[5:] for line in response.text.splitlines() if line.startswith("data:")]
        if not events:
            return None
        result = json.loads(events[-1])["result"]
        text = result["content"][0]["text"]
        return text if result.get("isError") else json.loads(text)


def signed(served, token):
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    return httpx2.AsyncClient(base_url=served.url, headers=headers, timeout=60, trust_env=False)


@pytest.fixture
async def bare(served):
    async with signed(served, await served.token("bare")) as http:
        yield Caller(http)


async def test_the_sdks_own_client_exchanges_mail(served, web):
    async with (
        signed(served, await served.token("api")) as http,
        Client(streamable_http_client(f"{served.url}/mcp", http_client=http)) as client,
    ):
        assert len((await client.list_tools()).tools) == 13
        asking = asyncio.create_task(client.call_tool("morse_ask", {"to": "web", "body": "port?"}))
        (question,) = await web.wait(timeout=60)
        await web.reply(question.thread_id, "8080")
        assert json.loads((await asking).content[0].text)["reply"]["body"] == "8080"


async def test_a_read_is_final_only_at_the_next_request(served, bare, web, room, monkeypatch):
    monkeypatch.setattr("morse_core.api.handover.FINAL_AFTER_SECONDS", 0)
    await bare("register")
    await web.send("bare", "first"), await bare("inbox")
    await web.send("bare", "second"), await bare("inbox")
    await served.stop()
    for fifo in room.home.glob("*-bells/s*"):
        os.utime(fifo, (0, 0))  # as after an outage of over twenty seconds
    await served.start()
    assert [(m["body"], m["redelivered"]) for m in (await bare("inbox"))["messages"]] == [
        ("second", True)
    ]


async def test_a_cancel_ends_a_park_and_a_shutdown_answers_one(served, bare, box, web):
    await bare("register")
    park = await parked(box, "bare", bare("wait", id="p", timeout_seconds=60))
    await bare.post("notifications/cancelled", {"requestId": "p"})
    assert await park is None
    await web.send("bare", "after the cancel")
    assert bodies((await bare("inbox"))["messages"]) == ["after the cancel"]
    asking = await parked(box, "bare", bare("ask", to="web", body="there?", timeout_seconds=60))
    await served.stop()
    assert (await asking)["outcome"] == "timeout"
    await served.start()


async def test_it_is_online_with_a_stream_and_yields_its_name(bare, box):
    async with bare.http.stream("GET", "/mcp") as stream, aclosing(stream.aiter_raw()) as chunks:
        await anext(chunks)
        assert [(agent.name, agent.presence) for agent in await box.roster()] == [("bare", "busy")]
    holder = await box.join("bare")
    assert "held by a live process" in await bare("inbox")
    await holder.leave()
    assert (await bare("inbox"))["count"] == 0


async def test_a_revoked_caller_is_cut_off(bare, box):
    await bare("register")
    park = await parked(box, "bare", bare("wait", timeout_seconds=60))
    await service_of(box).tokens.revoke("bare")
    assert (await park, (await bare.post("ping", {}, id=9)).status_code) == (None, 401)


async def test_a_request_past_the_limit_is_refused(bare):
    response = await bare.http.post("/mcp", content=b" " * (8 * 2**20 + 1))
    assert (response.status_code, "8 MiB" in response.text) == (413, True)


async def test_metrics_are_for_a_person_and_their_rooms(served, bare, web):
    await bare("send", to="web", body="a private word")
    await served.token("far", room="other")
    assert (await bare.http.get("/metrics")).status_code == 403
    async with signed(served, await served.token(person=True)) as http:
        text = (await http.get("/metrics")).text
    assert 'morse_deliveries_total{room="shop"} 1.0' in text
    assert 'morse_agents{presence="busy",room="shop"} 2.0' in text
    assert [word for word in ("private", 'other"') if word in text] == []


async def test_a_rooms_metrics_count_no_other_rooms_work(served):
    async with served.mailbox(await served.token("far", room="other")) as theirs:
        await theirs.roster()
        seen = {}
        for name, all_rooms in [("sam", False), ("kim", True)]:
            secret = await served.token(name, person=True, all_rooms=all_rooms)
            async with signed(served, secret) as http:
                text = (await http.get("/metrics")).text
            seen[name] = "queries.roster" in text, 'morse_connections{kind="client"}' in text
    assert seen == {"sam": (False, False), "kim": (True, True)}


async def test_a_stream_for_an_unknown_protocol_version_is_refused(bare):
    response = await bare.http.get("/mcp", headers={"MCP-Protocol-Version": "1999-01-01"})
    assert (response.status_code, "1999-01-01" in response.text) == (400, True)


async def test_health_follows_the_store(served, room, monkeypatch):
    monkeypatch.setattr("morse_core.server.app._HEALTH_SECONDS", 0)
    async with httpx2.AsyncClient(base_url=served.url, trust_env=False) as http:
        with closing(sqlite3.connect(room.store, isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            assert (await http.get("/healthz")).status_code == 503
        assert (await http.get("/healthz")).status_code == 200
