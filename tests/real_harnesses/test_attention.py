"""When mail reaches the model, and what being idle costs."""

import json
import time

import pytest

from morse_core.harnesses.prompt import OPENING
from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.testbed import until

WOKEN = ("claude", "codex", "opencode")
NUDGE = "[morse] 1 new message from peer"


def idle_agent(testbed, harness, *words):
    agent = testbed.agent("backend", harness)
    agent.join(*words)
    agent.becomes("parked")
    return agent


def announcement(harness, words):
    """OpenCode's wake is a nudge, which its mail follows."""
    return NUDGE if harness == "opencode" else words


@pytest.mark.parametrize("harness", WOKEN)
def test_mail_wakes_an_idle_agent_each_time_and_its_watcher_goes_with_it(testbed, harness):
    agent = idle_agent(testbed, harness)
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    woken = agent.model.hears(announcement(harness, "the schema changed"))
    assert "the schema changed" in woken.text
    agent.becomes("parked")
    testbed.morse("send", "--as", "other", "backend", "two\nlines")
    agent.model.hears("other says")
    agent.becomes("parked")
    until(lambda: len(agent.watchers()) == 1, "one watcher")
    agent.end()
    until(lambda: not agent.watchers(), "no watcher")
    agent.becomes("offline")


@pytest.mark.parametrize("harness", WOKEN)
def test_mail_sent_mid_task_appears_only_after_the_turn(testbed, harness):
    agent = idle_agent(testbed, harness)
    first = len(agent.model.steps)
    working = agent.model.will_hold("morse_roster")
    agent.model.will_call("morse_roster")
    agent.type("Start the task")
    agent.model.step(first)
    assert agent.presence() == "busy"
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    time.sleep(8)  # time for a watcher to misbehave
    working.set()
    told = agent.model.hears("the schema changed" if harness == "claude" else NUDGE)
    assert told is agent.model.step(first + 3)
    assert harness != "codex" or "the schema changed" not in told.text


def interrupted_agent(testbed, harness, *words):
    """In a turn that a wake started, which used up the watcher."""
    agent = idle_agent(testbed, harness, *words)
    first = len(agent.model.steps)
    agent.model.will_hold()
    testbed.morse("send", "--as", "first", "backend", "start something long")
    agent.model.step(first)
    for _ in range(2 if harness == "opencode" else 1):
        time.sleep(1)
        agent.press("Escape")
    return agent


@pytest.mark.parametrize("harness", ["claude", "opencode"])
def test_an_agent_is_still_woken_after_esc(testbed, harness):
    agent = interrupted_agent(testbed, harness)
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.model.hears(announcement(harness, "the schema changed"))


def test_claude_code_is_woken_after_esc_while_a_background_command_runs(testbed):
    agent = testbed.agent("backend", "claude")
    agent.model.will_call("Bash", command="sleep 600", run_in_background=True)
    agent.model.will_hold()
    agent.join("--", "Start the server")
    agent.model.step(1)
    agent.press("Escape")
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.model.hears("the schema changed")


def test_after_esc_a_codex_with_no_app_server_is_busy_until_the_persons_next_turn(testbed):
    agent = interrupted_agent(testbed, "codex", "--", "--no-daemon")
    until(lambda: "interrupted" in agent.screen(), "the interruption")
    testbed.morse("send", "--as", "other", "backend", "the schema changed")
    assert agent.presence() == "busy"
    agent.type("Carry on")
    assert "new message from other" in agent.model.hears("Carry on").text
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "again")
    agent.model.hears(NUDGE)


@pytest.mark.parametrize("harness", WOKEN)
def test_a_new_conversation_keeps_the_name_the_protocol_and_the_wake(testbed, harness):
    agent = idle_agent(testbed, harness)
    agent.type("/clear" if harness == "claude" else "/new")
    time.sleep(5)  # none of them shows when the new one is ready
    first = len(agent.model.steps)
    agent.model.will_call("morse_send", to=["operator"], body="still here")
    agent.type("Start afresh")
    assert "end your turn: morse" in agent.model.step(first).text
    agent.model.step(first + 1)
    assert "still here" in testbed.morse("inbox")
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    assert "Start afresh" in agent.model.hears(announcement(harness, "the schema changed")).text


@pytest.mark.parametrize(("harness", "tool"), [("claude", "Agent"), ("opencode", "task")])
def test_a_subagent_gets_no_notice(testbed, harness, tool):
    agent = idle_agent(testbed, harness)
    first = len(agent.model.steps)
    kind = {"subagent_type": "general"}
    if harness == "claude":
        kind = {"subagent_type": "general-purpose", "run_in_background": False}
    delegating = agent.model.will_hold(tool, description="Look", prompt="Look around", **kind)
    agent.type("Delegate it")
    agent.model.step(first)
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    delegating.set()
    assert "Delegate it" in agent.model.hears(announcement(harness, "the schema changed")).text
    subagents = [step for step in agent.model.steps[first:] if "Delegate it" not in step.text]
    assert subagents
    assert not any(announcement(harness, "the schema changed") in step.text for step in subagents)


@pytest.mark.parametrize("harness", WOKEN)
def test_mail_that_was_waiting_is_announced_without_anybody_typing(testbed, harness):
    testbed.morse("send", "--as", "peer", "--queue", "backend", "two\nlines")
    agent = testbed.agent("backend", harness)
    agent.join()
    woken = agent.model.hears("peer says" if harness == "claude" else NUDGE)
    assert any(name.endswith("morse_inbox") for name in woken.tools)


def test_idle_agents_make_no_request_for_three_minutes_and_then_wake(testbed):
    agents = [testbed.agent(harness, harness) for harness in WOKEN]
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
        testbed.morse("send", "--as", "peer", agent.name, "the schema changed")
        sent_at = time.monotonic()
        woken = agent.model.hears(announcement(agent.harness, "the schema changed"))
        print(f"{agent.harness} woke {woken.at - sent_at:.1f} s after the send")


def test_with_park_one_call_lasts_past_two_minutes_in_each_harness(testbed):
    agents = [testbed.agent(harness, harness) for harness in FIRST_FOUR]
    for agent in agents:
        agent.model.will_call("morse_wait")
        agent.join("--park")
        agent.becomes("parked")
    time.sleep(130)
    for agent in agents:
        assert len(agent.model.steps) == 1
        testbed.morse("send", "--as", "peer", agent.name, "the schema changed")
        assert agent.model.hears("the schema changed") is agent.model.step(1)


def test_waking_opencode_does_not_take_it_out_of_plan_mode(testbed):
    agent = testbed.agent("backend", "opencode")
    agent.join("--", "--agent", "plan")
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    woken = agent.model.hears(NUDGE)
    prompt, _call, _mail = woken.body["messages"][-3:]
    assert "plan mode" in json.dumps(prompt).lower()
    assert "from plan to build" not in woken.text


def test_a_resumed_codex_is_woken(testbed):
    agent = idle_agent(testbed, "codex")
    agent.end()
    agent.becomes("offline")
    agent.join("--", "resume", "--last")
    agent.becomes("parked")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    assert agent.model.hears("the schema changed").text.count(OPENING) == 2


def test_a_storm_brings_at_most_six_notices_a_minute(testbed):
    agent = idle_agent(testbed, "claude")
    began, sent = time.monotonic(), 0
    while time.monotonic() < began + 75:
        sent += 1
        testbed.morse("send", "--as", "peer", "backend", f"storm {sent}")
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
    assert json.loads(testbed.morse("counters", "--json"))["suppressed"]["rate_limited"] > 0


def test_another_stop_hook_that_continues_the_turn_keeps_the_watcher_still(testbed):
    once = testbed.folder / "once"
    block = f"[ -e {once} ] || {{ : > {once}; echo 'Run the tests' >&2; exit 2; }}"
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": block}]}]}}
    agent = testbed.agent("backend", "claude")
    agent.model.will_hold().set()
    agent.model.will_call("morse_roster")
    working = agent.model.will_hold("morse_roster")
    agent.join("--", "--settings", json.dumps(theirs), "Build it")
    assert "Run the tests" in agent.model.step(2).text
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    time.sleep(8)  # time for a watcher to misbehave
    working.set()
    assert agent.model.hears("the schema changed") is agent.model.step(4)


def test_gemini_gives_up_a_park_that_esc_abandoned(testbed):
    agent = testbed.agent("backend", "gemini")
    agent.model.will_call("morse_wait")
    agent.join()
    agent.becomes("parked")
    agent.press("Escape")
    until(lambda: "cancelled" in agent.screen().lower(), "the cancellation")
    agent.type("Do this instead")
    agent.model.hears("Do this instead")
    agent.becomes("busy")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.type("And now this")
    assert "the schema changed" in agent.model.hears("And now this").text


def test_gemini_is_offered_again_only_the_mail_that_an_abandoned_park_took(testbed):
    agent = testbed.agent("backend", "gemini")
    agent.model.will_call("morse_wait")
    agent.model.will_call("morse_wait")
    agent.join()
    agent.becomes("parked")
    testbed.morse("send", "backend", "safely received")
    agent.model.step(1)
    agent.becomes("parked")
    agent.press("Escape")
    until(lambda: "cancelled" in agent.screen().lower(), "the cancellation")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    time.sleep(7)  # until the read is final
    agent.type("Carry on")
    told = agent.model.hears("Carry on")
    assert "the schema changed" in told.text
    assert "operator says" not in told.text
