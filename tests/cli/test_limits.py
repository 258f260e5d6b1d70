"""Each limit, just below and far above, in a process with little memory and time to spend."""

import resource
import sys

import pytest

from tests.support import ToolError

MIB = 1024 * 1024


def capped():
    if sys.platform == "linux":  # macOS refuses a limit below what it has mapped already
        resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


CAPPED = {"preexec_fn": capped}
LIMITS = [
    ("send", lambda n: {"to": "operator", "body": "x" * n}, MIB, "1 MiB"),
    ("send", lambda n: {"to": "operator", "body": "é" * n}, MIB // 2, "1 MiB"),
    ("send", lambda n: {"to": "operator", "body": "\x01" * n}, MIB, "1 MiB"),
    ("send", lambda n: {"to": "operator", "body": "hi", "subject": "x" * n}, 500, "500"),
    ("send", lambda n: {"to": ["operator"] * n, "body": "hi"}, 1000, "1,000"),
    ("status", lambda n: {"status": "idle", "note": "x" * n}, 500, "500"),
    ("register", lambda n: {"role": "x" * n}, 500, "500"),
    ("register", lambda n: {"description": "x" * n}, 2000, "2,000"),
    ("register", lambda n: {"skills": [f"s{k}" for k in range(n)]}, 50, "50"),
    ("register", lambda n: {"skills": ["x" * n]}, 64, "64"),
    ("history", lambda n: {"query": "x" * n}, 500, "500"),
    ("history", lambda n: {"limit": n}, 1000, "1,000"),
    ("receipts", lambda n: {"ids": [1] * n}, 100, "100"),
    ("mute", lambda n: {"sender": "operator", "minutes": n}, 525_600, "525,600"),
]


def test_the_tools_take_each_limit_and_refuse_more(room):
    api = room.spawn("api", popen=CAPPED).greet()
    for tool, arguments, limit, named in LIMITS:
        assert api(tool, **arguments(limit))
        for too_many in (limit + 1, limit * 300 if limit <= 2000 else limit * 5 // 4):
            with pytest.raises(ToolError, match=f"limit.* {named}"):
                api(tool, **arguments(too_many))
    assert room.json("counters")["deliveries"] == 5


def test_a_request_larger_than_the_memory_is_refused(room):
    api = room.spawn("api", popen=CAPPED).greet()
    api.write(b'{"method":"tools/call","params":{"name":"morse_send","arguments":{"body":"')
    for _ in range(300):
        api.write(b"x" * MIB)
    api.write(b'"}},"jsonrpc":"2.0","id":"big"}\n')
    refusal = api.unrequested.get(timeout=60)
    assert (refusal.get("id"), "1 MiB" in refusal["error"]["message"]) == (None, True)
    assert api("inbox")["count"] == 0


def test_endless_standard_input_is_refused(room):
    assert room.run("send", "operator", "-", stdin="x" * MIB, popen=CAPPED).returncode == 0
    with open("/dev/zero", "rb") as endless:
        assert "1 MiB" in room.error("send", "operator", "-", popen=CAPPED | {"stdin": endless})


@pytest.mark.parametrize("option", ["--as", "--room"])
def test_names_and_rooms(room, option):
    assert room.run("register", option, "x" * 64, popen=CAPPED).returncode == 0
    for length in (65, 100_000):
        assert "limit is 64" in room.error("register", option, "x" * length, popen=CAPPED)


@pytest.mark.anyio
async def test_a_crowded_roster_still_fits_one_result(room, box):
    for number in range(120):
        skills = [f"{tag}" * 30 for tag in range(50)]
        await box.join(f"agent{number}", role="r" * 500, description="d" * 2000, skills=skills)
    api = room.spawn("api", popen=CAPPED).greet()
    for tool, key in (("register", "roster"), ("roster", "agents")):
        call = api.start(tool)
        assert len(call.text()) <= 32_000
        assert len(call.value()[key]) >= 120
