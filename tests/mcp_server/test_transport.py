"""JSON-RPC over stdio, on both servers: the SDK's, and the one for a room behind `morse serve`."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import termios
import threading

import psutil
import pytest
from mcp.server.streamable_http_manager import HANDSHAKE_PROTOCOL_VERSIONS

from morse_core.mcp_server import without_sdk
from tests.support import PATIENCE, bodies, eventually

REVISION, CLIENT, CAPABILITIES = (
    f"io.modelcontextprotocol/{key}"
    for key in ("protocolVersion", "clientInfo", "clientCapabilities")
)
TESTS = {"name": "tests", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": TESTS}
MODERN = {"_meta": {REVISION: "2026-07-28", CLIENT: TESTS, CAPABILITIES: {}}}


@pytest.fixture(params=["sdk", "without_sdk"])
def either_room(room, request):
    """A room in which `morse mcp` runs each of its two servers in turn."""
    return room if request.param == "sdk" else room.serve()


def envelope(changes=None, without=None):
    meta = MODERN["_meta"] | (changes or {})
    return {"_meta": {key: value for key, value in meta.items() if key != without}}


def test_both_servers_give_the_same_answers_and_refusals(room):
    common = [
        ("tools/list", {}),
        ("tools/list", {"cursor": 5}),
        ("ping", {}),
        ("resources/list", {}),
        ("tools/call", {"name": "morse_wait", "arguments": {"timeout_seconds": 0}}),
        ("tools/call", {"name": "morse_send"}),
        ("tools/call", {"name": "nothing"}),
        ("tools/call", {"name": "morse_inbox", "arguments": 5}),
        ("tools/call", {}),
    ]
    with_envelopes = [
        ("server/discover", envelope({REVISION: "2099-01-01"})),
        ("server/discover", {}),
        ("server/discover", MODERN),
        *((method, params | MODERN) for method, params in common),
        *(("tools/list", envelope(without=key)) for key in (REVISION, CLIENT, CAPABILITIES)),
        *(("tools/list", envelope({key: 5})) for key in (REVISION, CLIENT, CAPABILITIES)),
        *(("tools/list", envelope({key: None})) for key in (REVISION, CLIENT, CAPABILITIES)),
        ("tools/list", {}),
        ("initialize", HELLO),
    ]
    with_a_handshake = [
        ("initialize", HELLO | {"protocolVersion": "1999"}),
        *common,
        ("tools/list", MODERN),
        ("tools/list", {"_meta": 5}),
        ("tools/list", {"_meta": {"progressToken": []}}),
        ("server/discover", MODERN),
    ]
    with_a_late_handshake = [
        ("tools/list", {}),
        *common,
        ("tools/list", MODERN),
        *(("initialize", HELLO | {key: None}) for key in HELLO),
        ("initialize", HELLO | {"clientInfo": {"name": "tests"}}),
        ("initialize", HELLO | {"protocolVersion": HANDSHAKE_PROTOCOL_VERSIONS[0]}),
        ("tools/list", {}),
    ]
    sessions = [with_envelopes, with_a_handshake, with_a_late_handshake]

    def answers(prefix):
        servers, found = [room.spawn(f"{prefix}{n}") for n in range(len(sessions))], []
        for server, session in zip(servers, sessions, strict=True):
            for method, params in session:
                answer = server.request(method, params).result(PATIENCE)
                for part in answer.get("result", {}).get("content", []):
                    part["text"] = part["text"][:14]  # less the news of the others' arrival
                found.append((method, params, answer))
        return found

    assert tuple(HANDSHAKE_PROTOCOL_VERSIONS) == without_sdk.HANDSHAKE_REVISIONS
    by_the_sdk = answers("local")
    room.serve()
    pairs = zip(answers("remote"), by_the_sdk, strict=True)
    assert [(ours, theirs) for ours, theirs in pairs if ours != theirs] == []


def test_errors_of_the_protocol_are_as_specified(either_room):
    api = either_room.spawn("api").greet()
    error = api.start("nothing").result(PATIENCE)["error"]
    assert (error["code"], "morse_send" in error["message"]) == (-32602, True)
    api.write(b"{not json\n")
    assert api.unrequested.get(timeout=PATIENCE).keys() == {"jsonrpc", "error"}


def test_a_request_with_no_capabilities_is_refused_and_does_nothing(either_room):
    api = either_room.spawn("api")
    send = {"name": "morse_send", "arguments": {"to": "operator", "body": "hi"}}
    answer = api.request("tools/call", send | envelope(without=CAPABILITIES)).result(PATIENCE)
    assert (answer["error"]["code"], CAPABILITIES in answer["error"]["message"]) == (-32602, True)
    history = api.request("tools/call", {"name": "morse_history"} | MODERN).value()
    assert "hi" not in bodies(history["messages"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can shrink a pipe")
def test_a_cancel_during_a_write_to_a_slow_reader_leaves_whole_lines(either_room):
    server = either_room.start("mcp", agent="api")
    capacity = fcntl.fcntl(server.stdout, fcntl.F_SETPIPE_SZ, 4096)

    def write(**message):
        os.write(server.stdin.fileno(), json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def send(request_id, body):
        arguments = {"to": "operator", "body": body}
        write(
            id=request_id,
            method="tools/call",
            params={"name": "morse_send", "arguments": arguments},
        )

    write(id=1, method="initialize", params=HELLO)
    server.stdout.readline()
    send(2, "long " * 4000)
    server.stdout.readline()
    write(id=3, method="tools/call", params={"name": "morse_history"})
    eventually(lambda: _bytes_waiting(server) == capacity)
    write(method="notifications/cancelled", params={"requestId": 3})
    send(4, "after the cancel")
    # Input is read in order, so once this message is filed the cancel has been handled.
    eventually(lambda: either_room.sql("SELECT count(*) FROM deliveries") == [(2,)])
    assert json.loads(server.stdout.readline())["id"] == 3
    assert json.loads(server.stdout.readline())["id"] == 4


@pytest.mark.parametrize("then", ["initialize", "modern"])
def test_a_client_that_probes_may_go_on_in_either_revision(either_room, then):
    api = either_room.spawn("api")
    for _ in range(2):
        assert "result" in api.request("server/discover", MODERN).result(PATIENCE)
    if then == "initialize":
        assert "result" in api.greet().greeting
    call = {"name": "morse_inbox", "arguments": {}} | (MODERN if then == "modern" else {})
    assert api.request("tools/call", call).value()["count"] == 0
    assert api.hang_up() == 0


@pytest.mark.parametrize("tool", ["morse_roster", "morse_wait"])
def test_a_client_that_reads_nothing_is_made_to_wait(either_room, tool):
    server = either_room.start("mcp", agent="api")
    requests = [("initialize", HELLO)] + [("tools/call", {"name": tool})] * 20_000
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
    return _bytes_waiting(server) > 8000


def _bytes_waiting(server):
    waiting = fcntl.ioctl(server.stdout, termios.FIONREAD, bytes(4))
    return int.from_bytes(waiting, sys.byteorder)


def test_a_server_whose_output_is_closed_keeps_the_mail_and_ends(either_room):
    either_room.run("send", "web", "hello", "--queue")
    server = either_room.start("mcp", agent="web")
    hello = (
        '"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":""}'
    )
    server.stdin.write(
        b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{%s}}\n' % hello.encode()
    )
    server.stdin.flush()
    assert b"instructions" in server.stdout.readline()
    server.stdout.close()
    server.stdin.write(
        b'{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"morse_inbox"}}\n'
    )
    server.stdin.flush()
    assert (server.wait(PATIENCE), server.stderr.read()) == (0, b"")
    assert either_room.json("inbox", agent="web")["messages"][0]["redelivered"]


def test_malformed_json_rpc_is_refused_and_the_server_goes_on(either_room):
    (api,) = either_room.join("api")
    for line, code in [
        (b"not json", -32700),
        (b'{"jsonrpc":"2.0","id":"a","method":', -32700),
        (b'"\xff\xfe"', -32700),
        (b"[" * 100_000, -32700),
        (b"[]", -32600),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"id":"b","method":7}', -32600),
        (b'{"jsonrpc":"2.0","id":"\\ud800","method":"no/such"}', -32601),
        (b'{"jsonrpc":"2.0","id":"c","method":"no/such"}', -32601),
        (b'{"jsonrpc":"2.0","id":"d","method":"no/\\ud800"}', -32601),
        (b'{"jsonrpc":"2.0","id":"e","method":"tools/call","params":{"name":[]}}', -32602),
    ]:
        api.write(b"\r\n" + line + b"\r\n")
        assert api.unrequested.get(timeout=PATIENCE)["error"]["code"] == code, line
    api.notify("notifications/cancelled", {"requestId": {"odd": True}})
    assert api("inbox")["count"] == 0


def test_a_server_can_read_its_requests_from_a_file(either_room):
    requests = either_room.folder / "requests"
    requests.write_text('{"jsonrpc":"2.0","id":1,"method":"ping"}')
    with requests.open() as stdin:
        done = subprocess.run(
            [*either_room.command, "mcp"], env=either_room.env, stdin=stdin, capture_output=True
        )
    assert (done.returncode, done.stdout) == (0, b'{"jsonrpc":"2.0","id":1,"result":{}}\n')


@pytest.mark.parametrize("how", ["EOF", "SIGINT", "SIGTERM"])
def test_a_parked_server_ends_when_told(either_room, how):
    web = either_room.spawn("web", popen={"stderr": subprocess.PIPE}).greet()
    web.start("wait", timeout_seconds=900)
    either_room.await_parked("web")
    if how == "EOF":
        web.process.stdin.close()
    else:
        web.process.send_signal(getattr(signal, how))
    with web.process.stderr as errors:
        assert (web.process.wait(PATIENCE), errors.read()) == (0, b"")
    either_room.await_parked("web", 0)
