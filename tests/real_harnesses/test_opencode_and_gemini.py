"""What OpenCode and Gemini CLI tell of an agent, and what the room costs it."""

import json

import pytest

from tests.real_harnesses import test_activity as activity
from tests.real_harnesses.dialects import RateLimit, Tokens
from tests.real_harnesses.testbed import until

BRIEFING = "[morse] You have joined."
TOKENS = Tokens(input=110, output=7, cached=3000, written=40)
WINDOW = 200_000


def idle_opencode(testbed):
    """Its model has a window, and costs a dollar for each million tokens of any kind."""
    agent = testbed.agent("backend", "opencode")
    prices = dict.fromkeys(("input", "output", "cache_read", "cache_write"), 1)
    model = {"cost": prices, "limit": {"context": WINDOW, "output": 1000}}
    config = {"provider": {"scripted": {"models": {"model": model}}}}
    agent.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    agent.model.tokens = TOKENS
    agent.join()
    agent.becomes("parked")
    return agent


def blocks_with(words, request):
    """Returns the type of each block of the conversation that holds the words."""
    blocks = (block for message in request.body["messages"] for block in message["content"])
    return [block["type"] for block in blocks if words in json.dumps(block)]


def test_the_room_costs_opencode_few_calls(testbed):
    agent = idle_opencode(testbed)
    assert [step.text.count(BRIEFING) for step in agent.model.steps] == [1]
    for _ in range(3):
        activity.check_a_wake_carries_its_mail(agent)
    assert blocks_with("Mind the new column", agent.model.steps[-1]) == ["tool_result"] * 3
    activity.check_a_task_costs_take_and_done(agent)
    activity.check_a_late_answer_needs_no_wait(agent)


def test_opencode_through_silence_a_crash_a_subagent_and_a_compaction(testbed):
    agent = idle_opencode(testbed)
    model = agent.model
    activity.check_a_silent_agent_is_reminded_once_and_then_needs_a_person(agent)
    activity.check_a_crash_shows_and_the_resumed_agent_carries_on(agent)
    assert blocks_with(activity.BODY, model.steps[-1]) == ["tool_result"]

    first = len(model.steps)
    model.will_call("task", description="Look", prompt="Look around", subagent_type="general")
    activity.send(agent, "Delegate it")
    assert "[morse]" not in json.dumps(model.step(first + 1).body["messages"])
    model.step(first + 2)
    agent.becomes("parked")

    first, model.tokens = len(model.steps), TOKENS._replace(cached=WINDOW)
    overflow = model.will_hold("morse_roster")
    activity.send(agent, "Fill the window")
    model.step(first)
    model.tokens = TOKENS
    overflow.set()
    compacted = model.step(first + 1)
    assert "What did we do so far?" in compacted.text
    assert "You have taken: task" in json.dumps(compacted.body["messages"][2])
    agent.becomes("parked")

    # OpenCode does not count the request for a title, and the crash cut one request off.
    cut_off = model.hears("Start something long")
    counted = [r for r in model.requests if r is not cut_off and "title generator" not in r.text]
    activity.check_usage_is_what_the_model_reported(agent, counted)
    usage = agent.state().usage
    assert (usage.context, usage.window) == (sum(TOKENS), WINDOW)
    assert usage.cost == pytest.approx(sum(sum(request.tokens) for request in counted) / 1e6)


def test_opencode_shows_a_rate_limit_from_its_first_retry_and_is_woken_after_it(testbed):
    agent = idle_opencode(testbed)
    agent.model.rate_limit = RateLimit(seconds=10)
    activity.send(agent, "Try the rate limit")
    agent.reads("stuck")
    assert (agent.model.refusals, "limit" in agent.state().reason) == (1, True)
    agent.model.rate_limit = None
    agent.model.hears("Try the rate limit")
    agent.reads("idle")

    agent.model.rate_limit = RateLimit(seconds=3)
    activity.send(agent, "Use up the retries")
    until(lambda: agent.model.refusals > 1, "a refusal")
    agent.becomes("parked")
    agent.model.rate_limit = None
    assert "Use up the retries" in agent.model.hears("should be over").text
    agent.reads("idle")


def test_gemini_is_briefed_and_its_usage_adds_up_over_a_park_and_a_resume(testbed):
    agent = testbed.agent("backend", "gemini")
    agent.model.tokens = TOKENS
    agent.model.will_call("morse_roster")
    agent.model.will_call("morse_wait")
    agent.join()
    assert agent.model.step(0).text.count(BRIEFING) == 1
    agent.becomes("parked")
    assert agent.state().usage.context == TOKENS.prompt
    activity.send(agent, "That is all")
    agent.model.step(2)
    agent.reads("idle")
    activity.check_usage_is_what_the_model_reported(agent)

    task = activity.offer_task(agent, "Export orders")
    testbed.in_room(lambda box: box.acting_as(agent.name).take_task(task.id))
    agent.end()
    agent.becomes("offline")
    agent.join("--resume")
    resumed = agent.model.step(3).text
    assert ("That is all" in resumed, "You have taken: task" in resumed) == (True, True)
    activity.check_usage_is_what_the_model_reported(agent)
