"""The server pings its clients, and drops one that does not answer."""

import asyncio
from contextlib import aclosing, closing

import pytest
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from morse_core.server import app, deadlines
from morse_core.service.remote import dialing
from tests.support import PATIENCE
from tests.support.proxy import Proxy
from tests.support.serving import serving

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def frequent_pings(monkeypatch):
    monkeypatch.setattr(app, "_PING_SECONDS", 1)
    monkeypatch.setattr(deadlines, "SILENCE_SECONDS", PATIENCE)


async def frames(served, *, answers):
    client = ClientProtocol(parse_uri(f"ws://127.0.0.1:{served.port}/ws"))
    request = client.connect()
    request.headers["Authorization"] = f"Bearer {await served.token('api')}"
    client.send_request(request)
    reader, writer = await asyncio.open_connection("127.0.0.1", served.port)
    with closing(writer):
        writer.writelines(client.data_to_send())
        while data := await reader.read(4096):
            client.receive_data(data)
            if answers:
                writer.write(b"".join(client.data_to_send()))
            for event in client.events_received():
                if isinstance(event, Frame):
                    yield event.opcode


async def test_a_client_that_answers_is_pinged_again_and_again(room, monkeypatch):
    monkeypatch.setattr(deadlines.WebSocketWithDeadline, "silence_seconds", PATIENCE)
    async with serving(room.env) as served, aclosing(frames(served, answers=True)) as heard:
        assert [await anext(heard) for _ in range(3)] == [Opcode.PING] * 3


async def test_a_client_that_does_not_answer_is_dropped(room, monkeypatch):
    monkeypatch.setattr(deadlines.WebSocketWithDeadline, "silence_seconds", 1.9)
    async with serving(room.env) as served:
        assert [kind async for kind in frames(served, answers=False)] == [Opcode.PING]


async def test_a_large_message_crosses_a_link_too_slow_for_any_pong(room, monkeypatch):
    monkeypatch.setattr(app, "_PING_SECONDS", 0.2)
    monkeypatch.setattr(dialing, "_PING_SECONDS", 0.2)
    for end in (deadlines.WebSocketWithDeadline, dialing._Connection):
        monkeypatch.setattr(end, "silence_seconds", 1.5)
    body = "word " * 200_000
    async with (
        serving(room.env) as served,
        Proxy(served.port, bytes_a_second=400_000) as proxy,
        served.mailbox(await served.token(person=True), url=proxy.url) as box,
    ):
        await box.acting_as("web").register()
        (link,) = proxy.links
        await box.acting_as().send("web", body)
        assert [message.body for message in await box.acting_as("web").inbox()] == [body]
        assert proxy.links == [link]
