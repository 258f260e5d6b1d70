"""Which harness a hook acts for, and in which room. The test's own process plays the agent's."""

import json
import subprocess
import sys

import pytest

from morse_core.harnesses.hooks import error_log, ownership
from morse_tui.cli import MORSE
from tests.harnesses.workspace import save

STARTS = {
    "claude": "UserPromptSubmit",
    "codex": "UserPromptSubmit",
    "gemini": "BeforeAgent",
    "opencode": "chat.message",
}
HARNESS = """
import subprocess, sys
for event in sys.stdin:
    subprocess.run(sys.argv[1:], input=event, text=True)
    print("answered", flush=True)
"""


@pytest.fixture
def workspace(workspace):
    workspace.fresh = True  # a hook takes its parent for the harness
    return workspace


class Other:
    """Another harness under the agent's name."""

    def __init__(self, workspace, *words, **variables):
        self.process = subprocess.Popen(
            [sys.executable, "-c", HARNESS, *MORSE, "hook", *words],
            env=workspace.env | {"MORSE_AGENT": "backend"} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        workspace.started.append(self.process)

    def hook(self, event, **payload):
        given = {"hook_event_name": event, "session_id": "s2", **payload}
        print(json.dumps(given), file=self.process.stdin, flush=True)
        return "".join(iter(self.process.stdout.readline, "answered\n"))


def conversation(workspace):
    settings = workspace.settings
    folder = ownership.agent_folder(settings, settings.store, "Shop", "Backend")
    return ownership.last_conversation(folder)


@pytest.mark.parametrize(("harness", "event"), STARTS.items())
def test_a_nested_harness_takes_no_notice_and_is_not_the_conversation(joined, harness, event):
    joined.hook(harness, event)
    joined.send("hello")
    assert Other(joined, harness).hook(event) == ""
    assert conversation(joined) == (harness, "s1", str(joined.project))
    assert "peer" in joined.hook(harness, event)


@pytest.mark.parametrize("session", ["s1", "s2"])
def test_a_nested_harness_changes_none_of_the_agents_state(joined, session):
    joined.hook("claude", "SessionStart", "--project")
    joined.out("stop", "backend")
    nested = Other(joined, "claude", "--project")
    for event in ("SessionStart", "UserPromptSubmit", "PreToolUse", "StopFailure"):
        assert nested.hook(event, session_id=session, prompt="Go on", error="failed") == ""
    assert Other(joined, "claude", "--watch").hook("Stop", session_id=session) == ""
    assert error_log.recent(joined.settings) == []
    [agent] = (a for a in joined.json("roster")["agents"] if a["name"] == "backend")
    assert agent["stop"] == "asked"
    assert "failed" not in joined.out("status", "--json")


@pytest.mark.parametrize("source", ["clear", "resume", "compact", "startup"])
def test_the_agents_own_new_conversation_is_followed(joined, source):
    joined.hook("claude", "SessionStart")
    joined.hook("claude", "SessionStart", payload={"session_id": "s2", "source": source})
    joined.hook("codex", "SessionEnd")
    assert conversation(joined).id == "s2"
    joined.send("hello")
    assert "hello" in joined.hook("claude", "Stop", payload={"session_id": "s2"})


def test_the_name_passes_on_when_its_harness_ends(joined):
    first = Other(joined, "claude")
    first.hook("SessionStart")
    joined.send("hello")
    assert joined.hook("claude", "Stop") == ""
    first.process.communicate()
    assert "hello" in joined.hook("claude", "Stop")


def test_a_later_launch_takes_the_name_from_what_an_earlier_one_left_running(joined):
    joined.hook("claude", "SessionStart", MORSE_HARNESS_PID="1")
    later = Other(joined, "claude", MORSE_HARNESS_PID="2")
    later.hook("SessionStart")
    joined.send("hello")
    assert joined.hook("claude", "Stop", MORSE_HARNESS_PID="1") == ""
    assert "hello" in later.hook("Stop")


@pytest.mark.parametrize(("harness", "event"), STARTS.items())
def test_a_hook_finds_its_room_from_the_project_and_not_the_current_folder(joined, harness, event):
    joined.send("hello")
    shop, joined.project = str(joined.project), joined.project / "vendor/lib"
    save(joined.project / ".git/HEAD", "ref: refs/heads/main\n")
    variable = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}.get(harness)
    payload = {"cwd": str(joined.project) if variable else shop}
    variables = {variable: shop} if variable else {}
    assert "peer" in joined.hook(harness, event, "--project", payload=payload, **variables)
