"""What models and harnesses really send, and what the MCP specification asks in return."""

import fcntl
import json
import os
import sys
import termios
import threading

import psutil
import pytest

from tests.support import PATIENCE, ToolError, eventually, service_of

MODERN = {
    "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }
}


def test_a_harnesss_own_argument_and_a_spelled_out_null_are_no_mistake(room):
    api, web = room.join("api", "web")
    api("register", role="null", description="None", skills=["null"], wait_for_previous=True)
    assert web("roster")["agents"][0].keys() == {"name", "status", "online", "presence"}
    nothing = {"reply_to": "null", "thread_id": " null", "subject": "undefined"}
    api("send", to=["web"], body="null", wait_for_previous=False, **nothing)
    (message,) = web("wait", thread_id="null", timeout_seconds="null")["messages"]
    assert (message["body"], "subject" in message) == ("null", False)
    assert [found["body"] for found in web("history", query="null")["messages"]] == ["null"]
    with pytest.raises(ToolError, match="Unknown argument 'wait_for'"):
        api("inbox", wait_for=True)


def test_errors_of_the_protocol_are_as_specified(room):
    api = room.spawn("api").greet()
    error = api.start("nothing").result(PATIENCE)["error"]
    assert (error["code"], "morse_send" in error["message"]) == (-32602, True)
    api.write(b"{not json\n")
    assert api.unrequested.get(timeout=PATIENCE).keys() == {"jsonrpc", "error"}


@pytest.mark.parametrize("then", ["initialize", "modern"])
def test_a_client_that_probes_may_go_on_in_either_revision(room, then):
    api = room.spawn("api")
    for _ in range(2):
        assert "result" in api.request("server/discover", MODERN).result(PATIENCE)
    if then == "initialize":
        assert "result" in api.greet().greeting
    call = {"name": "morse_inbox", "arguments": {}} | (MODERN if then == "modern" else {})
    assert api.request("tools/call", call).value()["count"] == 0
    assert api.hang_up() == 0


def test_a_second_server_under_a_fixed_name_gets_a_remedy_that_works(room):
    room.join("api")
    second = room.spawn("api").greet()
    with pytest.raises(ToolError, match=r"pid \d+.*leave morse to your parent") as raised:
        second("inbox")
    assert "Use another name" not in str(raised.value)
    room.sql("UPDATE sessions SET host = 'devbox pid:[1]'")
    with pytest.raises(
        ToolError, match="another container or machine, on the host devbox"
    ) as raised:
        second("inbox")
    assert "pid" not in str(raised.value)


@pytest.mark.parametrize("tool", ["morse_roster", "morse_wait"])
def test_a_client_that_reads_nothing_is_made_to_wait(room, tool):
    server = room.start("mcp", agent="api")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello |= {"clientInfo": {"name": "tests", "version": "1"}}
    requests = [("initialize", hello)] + [("tools/call", {"name": tool})] * 20_000
    written = []

    def flood():
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            try:
                os.write(server.stdin.fileno(), json.dumps(request).encode() + b"\n")
            except BrokenPipeError:
                return
            written.append(number)

    writer = threading.Thread(target=flood)
    writer.start()
    process = psutil.Process(server.pid)
    # It has stopped taking requests once its output is full and it uses no more time.
    eventually(lambda: len(written) > 500 and process.cpu_percent(0.5) < 5 and _is_full(server))
    assert (writer.is_alive(), len(written) < 10_000) == (True, True)
    server.kill()
    writer.join()


def _is_full(server):
    waiting = fcntl.ioctl(server.stdout, termios.FIONREAD, bytes(4))
    return int.from_bytes(waiting, sys.byteorder) > 8000


@pytest.mark.anyio
async def test_looking_or_leaving_joins_nobody_and_a_new_name_is_told(box, web):
    ghost = service_of(box).act_as("wbe")
    (
        await ghost.receipts(None),
        await ghost.refresh(),
        await ghost.unread_from(),
        await ghost.leave(),
    )
    assert ([agent.name for agent in await box.roster()], ghost.standing.joined_as_new) == (
        ["web"],
        None,
    )
    await ghost.send(["web"], "hello")
    assert ghost.standing.joined_as_new.endswith("has joined it. Did you mean 'web'?")


@pytest.mark.both_ways
def test_an_agent_whose_harness_is_killed_has_died_and_one_that_hangs_up_has_left(room):
    (web,) = room.join("web")
    room.command, morse = (
        ["sh", "-c", 'exec 3<&0; "$@" <&3 & wait', "sh", *room.command],
        room.command,
    )
    (api,) = room.join("api")
    room.command = morse
    for agent in (api, web):
        agent("status", status="working")
    api.process.kill(), api.process.wait()  # a real harness's pipes close only as it ends
    api.kill(), web.hang_up()
    assert [stall["id"] for stall in room.json("status")["stalls"]] == ["died:api"]
