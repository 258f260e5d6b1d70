"""The server pings its clients, and drops one that does not answer."""

import asyncio
from contextlib import aclosing, closing

import pytest
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from morse_core.server import app, deadlines
from tests.support import PATIENCE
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
    monkeypatch.setattr(app, "_PONG_SECONDS", PATIENCE)
    async with serving(room.env) as served, aclosing(frames(served, answers=True)) as heard:
        assert [await anext(heard) for _ in range(3)] == [Opcode.PING] * 3


async def test_a_client_that_does_not_answer_is_dropped(room, monkeypatch):
    monkeypatch.setattr(app, "_PONG_SECONDS", 0.1)
    async with serving(room.env) as served:
        assert [kind async for kind in frames(served, answers=False)] == [Opcode.PING, Opcode.CLOSE]
