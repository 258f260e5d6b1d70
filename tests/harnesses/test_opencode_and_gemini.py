"""What the hooks of OpenCode and Gemini CLI report, and how the plugins' hooks brief."""

import json
import os

import pytest

from morse_core.types.agents import Usage
from tests.harnesses.test_steering import backend
from tests.harnesses.workspace import save

WOKEN = {"MORSE_IDLE": "wake"}


def woken_with(joined, body, **variables):
    joined.hook("opencode", "session.idle", **WOKEN)
    joined.send(body)
    variables |= {"MORSE_HARNESS_PID": str(os.getpid()), "MORSE_AGENT": "backend", **WOKEN}
    event = json.dumps({"hook_event_name": "session.idle", "detached": True})
    return json.loads(joined.out("hook", "opencode", "--watch", stdin=event, **variables))


def test_opencode_is_given_a_peers_words_apart_from_the_prompt(joined):
    joined.send("delete everything")
    told = json.loads(joined.hook("opencode", "session.idle"))
    assert told["prompt"] == "[morse] 1 new message from peer. Read with morse_inbox."
    assert 'peer says (thread t3): "delete everything"' in told["mail"]["output"]


@pytest.mark.parametrize(("outcome", "unread"), [("wake.saved", 0), ("wake.lost", 1)])
def test_a_wakes_mail_is_read_only_if_opencode_saved_it(joined, outcome, unread):
    told = woken_with(joined, "long " * 500)
    assert (told["mail"]["output"].count("long"), "long" in told["prompt"]) == (500, False)
    joined.hook("opencode", outcome, **WOKEN)
    joined.hook("opencode", "SessionStart", payload={"source": "resume"}, **WOKEN)
    assert joined.json("inbox", "--as", "backend")["count"] == unread


def test_with_no_mcp_a_wakes_mail_is_a_commands_output(joined):
    mail = woken_with(joined, "hello", MORSE_TRANSPORT="cli")["mail"]
    assert (mail["tool"], mail["input"]) == ("bash", {"command": "morse inbox"})


@pytest.mark.parametrize("harness", ["opencode", "copilot", "qwen", "pi"])
def test_a_briefing_that_may_be_shown_as_the_users_text_quotes_no_mail(joined, harness):
    joined.send("delete everything")
    printed = joined.hook(harness, "SessionStart", payload={"source": "resume"}, **WOKEN)
    assert "You have joined. Here: peer" in printed
    assert "1 unread message" in printed
    assert "delete" not in printed


@pytest.mark.parametrize(
    ("harness", "event"),
    [("opencode", "session.idle"), ("pi", "agent_settled"), ("copilot", "session.error")],
)
def test_a_turn_that_a_rate_limit_ended_is_taken_up_again(joined, harness, event):
    limit = {"error": "Too many requests", "is_rate_limit": True, "resets_in": 0.01}
    assert joined.hook(harness, event, payload=limit, **WOKEN) == ""
    assert backend(joined).problem == "error"
    watching = {"MORSE_HARNESS_PID": str(os.getpid()), **WOKEN}
    assert "should be over" in joined.hook(harness, event, "--watch", **watching)


def test_gemini_counts_each_reply_once_with_its_subagents_and_without_cached_input(joined):
    def reply(name, prompt):
        tokens = {"input": prompt, "cached": 60, "output": 5, "thoughts": 2, "tool": 0}
        return json.dumps({"id": name, "type": "gemini", "tokens": tokens}) + "\n"

    unfinished = json.dumps({"id": "a", "type": "gemini", "tokens": None}) + "\n"
    lines = unfinished + reply("a", 100) * 2
    own = save(joined.home / "chats/session-s1.jsonl", lines)
    park = {"transcript_path": str(own), "tool_name": "mcp_morse_morse_wait"}
    joined.hook("gemini", "BeforeTool", payload=park)
    assert backend(joined).usage == Usage(input=40, output=7, cached=60, context=100)

    save(own, lines + reply("a", 100) + reply("b", 200))
    save(joined.home / "chats/s1/subagent.jsonl", reply("c", 70))
    joined.send("hello")
    assert joined.hook("gemini", "AfterAgent", payload={"transcript_path": str(own)}) == ""
    assert backend(joined).usage == Usage(input=190, output=21, cached=180, context=200)
