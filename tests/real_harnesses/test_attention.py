"""When mail reaches the model, and what being idle costs."""

import json
import time

import pytest

from tests.real_harnesses.lab import until

WOKEN = ("claude", "codex", "opencode")
NUDGE = "[morse] 1 new message from peer"


def idle_agent(lab, harness):
    agent = lab.agent("backend", harness)
    agent.join()
    agent.becomes("parked")
    return agent


def announcement(harness, words):
    """Only Claude Code has a channel for a peer's words that is not the user's voice."""
    return words if harness == "claude" else NUDGE


@pytest.mark.parametrize("harness", WOKEN)
def test_mail_wakes_an_idle_agent_each_time_and_its_watcher_goes_with_it(lab, harness):
    agent = idle_agent(lab, harness)
    lab.morse("send", "--as", "peer", "backend", "the schema changed")
    woken = agent.model.hears(announcement(harness, "the schema changed"))
    assert harness == "claude" or "the schema changed" not in woken.text
    agent.becomes("parked")
    lab.morse("send", "--as", "other", "backend", "two\nlines")
    agent.model.hears("[morse] 1 new message from other")
    agent.becomes("parked")
    until(lambda: len(agent.watchers()) == 1, "one watcher")
    agent.end()
    until(lambda: not agent.watchers(), "no watcher")
    agent.becomes("offline")


@pytest.mark.parametrize("harness", WOKEN)
def test_mail_sent_mid_task_appears_only_after_the_turn(lab, harness):
    agent = idle_agent(lab, harness)
    first = len(agent.model.steps)
    working = agent.model.will_hold("morse_roster")
    agent.model.will_call("morse_roster")
    agent.type("Start the task")
    agent.model.step(first)
    assert agent.presence() == "busy"
    lab.morse("send", "--as", "peer", "backend", "the schema changed")
    time.sleep(5)  # time for a watcher to misbehave
    working.set()
    told = agent.model.hears(announcement(harness, "the schema changed"))
    assert told is agent.model.step(first + 3)
    assert harness == "claude" or "the schema changed" not in told.text


@pytest.mark.parametrize("harness", WOKEN)
def test_an_agent_is_still_woken_after_esc(lab, harness):
    agent = idle_agent(lab, harness)
    first = len(agent.model.steps)
    agent.model.will_hold()
    lab.morse("send", "--as", "first", "backend", "start something long")
    agent.model.step(first)
    for _ in range(2 if harness == "opencode" else 1):
        time.sleep(1)
        agent.press("Escape")
    agent.becomes("parked")
    lab.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.model.hears(announcement(harness, "the schema changed"))


def test_idle_agents_make_no_request_for_three_minutes_and_then_wake(lab):
    agents = [lab.agent(harness, harness) for harness in WOKEN]
    for agent in agents:
        agent.join("--", *(["--prompt"] if agent.harness == "opencode" else []), "Say hello")
        agent.model.step(0)
        agent.becomes("parked")
    time.sleep(5)  # a harness may still be asking for a title
    before = [len(agent.model.requests) for agent in agents]
    time.sleep(180)
    assert [len(agent.model.requests) for agent in agents] == before
    for agent in agents:
        assert agent.presence() == "parked"
        lab.morse("send", "--as", "peer", agent.name, "the schema changed")
        sent_at = time.monotonic()
        woken = agent.model.hears(announcement(agent.harness, "the schema changed"))
        print(f"{agent.harness} woke {woken.at - sent_at:.1f} s after the send")


def test_a_storm_brings_at_most_six_notices_a_minute(lab):
    agent = idle_agent(lab, "claude")
    began, sent = time.monotonic(), 0
    while time.monotonic() < began + 75:
        sent += 1
        lab.morse("send", "--as", "peer", "backend", f"storm {sent}")
        time.sleep(0.3)
    # A request may be slower to arrive than the one six notices later.
    window, arrivals, known = 55, [], 0
    for step in agent.model.steps:
        notices = step.text.count("[morse] Mail from") + step.text.count(" from peer. Read with")
        arrivals += [step.at] * (notices - known)
        known = notices
    print(f"{sent} messages, notices at {[round(at - began) for at in arrivals]} s")
    assert len(arrivals) > 6
    assert all(b - a > window for a, b in zip(arrivals, arrivals[6:], strict=False))
    assert json.loads(lab.morse("counters", "--json"))["suppressed"]["rate_limited"] > 0


def test_another_stop_hook_that_continues_the_turn_keeps_the_watcher_still(lab):
    once = lab.folder / "once"
    block = f"[ -e {once} ] || {{ : > {once}; echo 'Run the tests' >&2; exit 2; }}"
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": block}]}]}}
    agent = lab.agent("backend", "claude")
    agent.model.will_hold().set()
    agent.model.will_call("morse_roster")
    working = agent.model.will_hold("morse_roster")
    agent.join("--", "--settings", json.dumps(theirs), "Build it")
    assert "Run the tests" in agent.model.step(2).text
    lab.morse("send", "--as", "peer", "backend", "the schema changed")
    time.sleep(5)  # time for a watcher to misbehave
    working.set()
    assert agent.model.hears("the schema changed") is agent.model.step(4)


def test_gemini_gives_up_a_park_that_esc_abandoned(lab):
    agent = lab.agent("backend", "gemini")
    agent.model.will_call("morse_wait")
    agent.join()
    agent.becomes("parked")
    agent.press("Escape")
    until(lambda: "cancelled" in agent.screen().lower(), "the cancellation")
    agent.type("Do this instead")
    agent.model.hears("Do this instead")
    agent.becomes("busy")
    lab.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.type("And now this")
    assert "the schema changed" in agent.model.hears("And now this").text
