"""Real processes as a server's clients: commands, logins, hooks, TLS and `morse mcp`."""

import json
import socket
import subprocess

import pytest
import trustme

from tests.support import PATIENCE, bodies, eventually


def test_a_login_is_private_and_gives_an_agent_only_its_own_token(room):
    token = room.serve().env["MORSE_TOKEN"]
    room.env = {k: v for k, v in room.env.items() if k not in ("MORSE_URL", "MORSE_TOKEN")}
    assert "refused" in room.error("login", room.url, stdin="morse_wrong\n")
    assert room.run("login", room.url, stdin=f"\ufeff{token}\r\n").returncode == 0
    room.json("register", agent="api")
    assert [(t["name"], t["kind"]) for t in room.json("token", "list")["tokens"]] == [
        ("api", "agent"),
        ("operator", "person"),
    ]
    assert "person's token" in room.error("reset", "--force", agent="api")
    files = [path for path in (room.folder / "client-home").rglob("*") if path.is_file()]
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600] * 2
    assert "no token for http://127.0.0.1:1" in room.error("roster", MORSE_URL="http://127.0.0.1:1")
    room.run("logout")
    assert (room.json("roster")["agents"], any(path.exists() for path in files)) == ([], False)


def test_a_killed_clients_name_is_free_at_once_and_it_goes_offline(room):
    api, web = room.serve().join("api", "web")
    web("send", to="api", body="in hand")
    api("inbox")
    api.kill(), web.kill()
    (message,) = room.spawn("api").greet()("register")["messages"]
    assert (message["body"], message["redelivered"]) == ("in hand", True)
    eventually(lambda: "web went offline" in bodies(room.json("history")["messages"]))


def test_an_agent_that_starts_before_the_server_joins_when_it_comes(room):
    room.serve().host.kill()
    api = room.spawn("api").greet()
    assert (
        "Cannot reach the server"
        in api.start("inbox").result(PATIENCE)["result"]["content"][0]["text"]
    )
    room.restart_host()
    eventually(lambda: room.sql("SELECT name FROM agents WHERE present") == [("api",)])


def test_a_hook_lets_its_harness_go_on_when_the_server_is_silent(room):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"MORSE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "MORSE_TOKEN": "t"}
        done = room.run("hook", "claude", agent="api", stdin='{"hook_event_name":"Stop"}', **env)
    assert (done.returncode, done.stdout, room.store.exists()) == (0, "", False)
    assert "did not answer in time). Nothing" in next(room.home.glob("*.log")).read_text()


def test_tls_needs_a_certificate_that_is_trusted(room):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := str(room.folder / "ca.pem"))
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        both := str(room.folder / "server.pem")
    )
    room.serve("--tls-cert", both, "--tls-key", both)
    assert "MORSE_CA_FILE" in room.error("roster")
    findings = json.loads(room.run("doctor", "--json", MORSE_CA_FILE=trusted).stdout)
    assert f"{room.url} answers" in json.dumps(findings)


@pytest.mark.parametrize(
    ("words", "env", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], {}, "--tls-cert and --tls-key, or --plain"),
        (["serve", "--port", "0", "--tls-cert", "x", "--tls-key", "x"], {}, "PEM files"),
        (["token", "add", "api"], {"agent": "web"}, "Only a person"),
        (["roster"], {"MORSE_URL": "http://me:secret@host", "MORSE_TOKEN": "t"}, "with no user"),
        (["roster"], {"MORSE_TOKEN": "secret"}, "Set MORSE_URL"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(room, words, env, cause):
    said = room.error(*words, **env)
    assert (cause in said, "secret" in said) == (True, False)


def test_no_command_imports_more_than_its_side_needs(room):
    def imported(*words):
        command = [room.command[0], "-X", "importtime", *room.command[1:], *words]
        done = subprocess.run(command, env=room.environment("api"), input=b"", capture_output=True)
        lines = done.stderr.decode().splitlines()
        return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}

    server_side = {"starlette", "uvicorn", "prometheus_client", "mcp"}
    assert imported("inbox") & {*server_side, "websockets"} == set()
    room.serve()
    assert imported("inbox") & {*server_side, "sqlite3"} == set()
    assert imported("mcp") & {*server_side, "sqlite3", "pydantic", "typer"} == set()
