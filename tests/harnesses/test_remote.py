"""`morse join` in a server's room: each harness gets an agent's token, and never the person's."""

import json

import pytest

from tests.harnesses.workspace import Workspace


@pytest.fixture
def served(room, tmp_path):
    room.serve()
    made = Workspace(tmp_path / "far")
    made.env |= {name: room.env[name] for name in ("MORSE_URL", "MORSE_TOKEN")}
    yield made
    made.close()


def launched(workspace, *words, **variables):
    done = workspace.run("join", *words, **variables)
    assert done.returncode == 7, done.stderr
    return json.loads(done.stdout)


def tokens(room):
    return [(t["name"], t.get("helper_of")) for t in room.json("token", "list")["tokens"]]


def test_a_harness_gets_its_own_token_and_a_helper_gets_one_from_it(room, served):
    launched(served, "lead", "--harness", "codex")
    lead = launched(served, "lead", "--harness", "codex")
    assert room.env["MORSE_TOKEN"] not in json.dumps(lead)
    assert [name for name in lead["env"] if "TOKEN" in name] == []
    served.env = lead["env"]
    assert "person's token" in served.run("reset", "--force").stderr
    served.env = launched(served, "aide")["env"]
    served.out("send", "operator", "hello")
    assert room.json("inbox")["messages"][0]["from"] == "aide"
    assert tokens(room) == [("aide", "lead"), ("lead", None), ("operator", None)]


def test_an_agents_token_alone_names_it_for_join_commands_and_hooks(room, served):
    served.env["MORSE_TOKEN"] = room.issue("backend")
    launched(served, "backend", "--transport", "cli")
    room.json("send", "backend", "for the hook")
    event = json.dumps({"hook_event_name": "UserPromptSubmit"})
    assert "for the hook" in served.out("hook", "claude", stdin=event)
    room.json("send", "backend", "for the command")
    assert "for the command" in served.out("notice")
    assert tokens(room) == [("backend", None), ("operator", None)]
