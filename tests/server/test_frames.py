"""Any frame gets an answer or a closed connection, and other clients notice nothing."""

import json
import random

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from morse_core import RefusedError
from morse_core.server import admission
from morse_core.service import codec
from morse_core.service.operations import OPERATIONS
from tests.support import bodies, parked, service_of

pytestmark = pytest.mark.anyio

HELLO = {
    "protocol": codec.PROTOCOL,
    "client": "c",
    "host": "h",
    "pid": 1,
    "link": 1,
    "room": "shop",
    "environ": {},
}
SPEC = {"$": "MemberSpec", "number": 1, "kind": "command", "name": "x", "profile": {"$": "Profile"}}
ATOMS = [None, True, 0, -1, 3, 2**70, 1e999, 0.5, "", "t1", "x", "\ud800", "\0", "'--", [], ["x"]]
CLASSES = ["Filter", "IdRange", "Profile", "NewTask", "NewToken", "Notice", "Plan", "tuple", "os"]
FIELDS = ["limit", "query", "items", "name", "title", "role", "after", "within", "announced"]
KEYWORDS = ["seconds", "handover", "size", "minutes", "subject", "thread_id", "body_bytes"]
CALLS = sorted(name for name, operation in OPERATIONS.items() if not operation.waits)
STREAMS = sorted(name for name, operation in OPERATIONS.items() if operation.streams)


def value(dice, depth=2):
    match dice.randrange(6) if depth else 5:
        case 0:
            return [value(dice, depth - 1) for _ in range(dice.randrange(3))]
        case 1:
            fields = {name: value(dice, depth - 1) for name in dice.sample(FIELDS, 2)}
            return {"$": dice.choice(CLASSES)} | fields
    return dice.choice(ATOMS)


def frame(dice, number):
    if dice.random() < 0.05:
        return dice.choice([b"\xff", "{", "[" * 5000, "null", json.dumps({"cancel": "x"})])
    operation = dice.choice([*CALLS, *STREAMS, "stream.next", 5])
    on = dice.choice([SPEC, SPEC, ["x", None], ["x", None], value(dice)])
    args = [value(dice) for _ in range(dice.randrange(3))]
    kwargs = {name: value(dice) for name in dice.sample(KEYWORDS, dice.choice([0, 0, 0, 1]))}
    return json.dumps({"id": number, "op": operation, "on": on, "args": args, "kwargs": kwargs})


def opening(served, token, **headers):
    headers = {"Authorization": f"Bearer {token}"} | headers
    return connect(f"ws://127.0.0.1:{served.port}/ws", additional_headers=headers, proxy=None)


async def greeted(served, token):
    socket = await opening(served, token)
    await socket.send(json.dumps(HELLO))
    assert "name" in json.loads(await socket.recv())
    return socket


async def test_any_frame_is_answered_or_ends_its_own_connection(served, box):
    dice, token = random.Random(1), await served.token("sam", room="other", person=True)
    answered = closed = 0
    async with served.mailbox(await served.token("web")) as bystander:
        park = await parked(box, "web", (await bystander.join("web")).wait(timeout=120))
        socket = await greeted(served, token)
        for number in range(1500):
            try:
                await socket.send(frame(dice, number))
                answer = json.loads(await socket.recv())
            except ConnectionClosed:
                socket, closed = await greeted(served, token), closed + 1
            else:
                assert (answer["id"], "result" in answer) == (number, "error" not in answer)
                answered += "result" in answer
        await socket.close()
        await box.acting_as().send("web", "undisturbed")
        assert bodies(await park) == ["undisturbed"]
    assert (answered > 20, closed > 20) == (True, True)
    assert await service_of(box).maintenance.audit() == []


async def test_a_bad_hello_is_told_so(served):
    token = await served.token("api")
    for hello in (
        "[]",
        "{",
        json.dumps(HELLO | {"environ": 5}),
        json.dumps(HELLO | {"host": None}),
    ):
        async with opening(served, token) as socket:
            await socket.send(hello)
            assert "error" in json.loads(await socket.recv())


async def test_each_limit_refuses_at_once_and_is_named(served, monkeypatch):
    async def refusal(token, **headers):
        with pytest.raises(InvalidStatus) as raised:
            await opening(served, token, **headers)
        return raised.value.response.status_code, bytes(raised.value.response.body).decode()

    token, gate = await served.token("api"), served.server._state.admission
    assert (await refusal(token, Origin="https://example.com"))[0] == 403
    gate.failed_sign_ins = admission.Rate(2, 10**9, "failed sign-ins a minute")
    tries = [await refusal("wrong") for _ in range(3)]
    assert ([code for code, _ in tries], "limit is 2 failed" in tries[2][1]) == (
        [401, 401, 429],
        True,
    )
    monkeypatch.setattr(admission, "CONNECTIONS", 1)
    gate.operations = admission.Rate(1, 10**9, "operations a second")
    async with served.mailbox(token) as box:
        await service_of(box).queries.roster()
        assert await refusal(token) == (429, "The limit is 1 connections for one token.")
        with pytest.raises(RefusedError, match="limit is 1 operations a second"):
            await service_of(box).queries.roster()
