"""What an agent is doing is observed, and the room wastes none of its calls.

Each `check_` function takes an idle agent of any harness that is woken with its mail, and leaves
it idle unless it says otherwise. A harness is slow to start, so a test chains several.
"""

import json
import time

from morse_core.types.agents import Usage
from tests.real_harnesses.dialects import RateLimit, Tokens
from tests.real_harnesses.testbed import until

BODY = "Page by cursor, and end on a null next_cursor. " * 12 + "That is the whole task."
"""Too long for a notice to quote, so only a wake's hand-over can carry it."""


def idle_agent(testbed, harness, *words):
    agent = testbed.agent("backend", harness)
    agent.model.tokens = Tokens(input=110, output=7, cached=3000, written=40)
    agent.join(*words)
    agent.becomes("parked")
    return agent


def offer_task(agent, title):
    def add(box):
        return box.acting_as("lead").add_task(title, body=BODY, to=agent.name)

    return agent.testbed.in_room(add)


def next_id(agent):
    """Returns the id of the next message or task, so that the model's script can name it."""
    sent = agent.testbed.in_room(lambda box: box.acting_as("lead").send("operator", "counting"))
    return sent.id + 1


def send(agent, body):
    agent.testbed.in_room(lambda box: box.acting_as("lead").send(agent.name, body))


def check_a_wake_carries_its_mail(agent):
    first = len(agent.model.steps)
    words = f"The schema changed at step {first}. " + "Mind the new column. " * 30 + "That is all."
    sent_at = time.monotonic()
    send(agent, words)
    woken = agent.model.step(first)
    print(f"{agent.harness}: {woken.at - sent_at:.2f} s from the send to the model's request")
    assert woken.text.count(words) == 1
    agent.becomes("parked")
    assert (len(agent.model.steps), agent.state().unread) == (first + 1, 0)


def check_a_task_costs_take_and_done(agent):
    first, task_id = len(agent.model.steps), next_id(agent)
    agent.model.will_call("morse_task", action="take", id=task_id)
    agent.model.will_call("morse_task", action="done", id=task_id, note="paged")
    assert offer_task(agent, "Export orders").id == task_id
    before = agent.model.steps[first - 1].text.count(BODY) if first else 0
    assert agent.model.step(first).text.count(BODY) == before + 1
    assert agent.model.step(first + 2).text.count(BODY) == before + 1
    agent.becomes("parked")
    state = agent.state()
    assert (state.status, state.activity, state.unread, state.tasks) == ("done", "idle", 0, ())
    assert len(agent.model.steps) == first + 3


def check_a_late_answer_needs_no_wait(agent, seconds=80):
    first = len(agent.model.steps)
    agent.model.will_call("morse_ask", to=["lead"], body="Which port?")
    send(agent, "Find out the port")
    agent.reads("waiting")
    time.sleep(seconds)  # longer than a call's default timeout
    (ask,) = agent.testbed.in_room(lambda box: box.history(query="Which port", limit=1))
    agent.testbed.in_room(lambda box: box.acting_as("lead").reply(ask.thread_id, "Use port 8471"))
    assert agent.model.hears("Use port 8471") is agent.model.step(first + 1)
    agent.becomes("parked")
    assert len(agent.model.steps) == first + 2


def check_a_silent_agent_is_reminded_once_and_then_needs_a_person(agent):
    """Leaves the agent with the task "Import orders" in hand."""
    first, task_id = len(agent.model.steps), next_id(agent)
    agent.model.will_call("morse_task", action="take", id=task_id)
    agent.model.will_say("I have begun.")
    agent.model.will_say("Shall I use tabs or spaces?")
    assert offer_task(agent, "Import orders").id == task_id
    assert "You are ending your turn" in json.dumps(agent.model.step(first + 2).body)
    agent.reads("stuck")
    state = agent.state()
    assert state.last_words == "Shall I use tabs or spaces?"
    assert state.last_words in state.reason
    assert len(agent.model.steps) == first + 3


def check_a_crash_shows_and_the_resumed_agent_carries_on(agent):
    """Needs an agent with a task in hand."""
    first = len(agent.model.steps)
    agent.model.will_hold()
    send(agent, "Start something long")
    agent.model.step(first)
    time.sleep(2)  # a harness saves its conversation a moment after it sends the request
    agent.kill()
    agent.becomes("offline")
    assert agent.state().activity == "crashed"
    agent.end()
    agent.join("--resume")
    told = agent.model.step(first + 1).text
    assert "Start something long" in told
    assert "your last call may not have run" in told
    assert "You have taken: task" in told
    agent.becomes("parked")


def check_a_rate_limit_shows_and_a_resume_wakes(agent):
    agent.model.rate_limit = RateLimit(seconds=3600)
    send(agent, "Try the rate limit")
    agent.reads("stuck")
    assert "limit" in agent.state().reason
    agent.becomes("parked")
    agent.model.rate_limit = None
    agent.resume("The limit is lifted")
    agent.model.hears("The limit is lifted")
    agent.becomes("parked")
    assert agent.state().problem is None


def check_usage_is_what_the_model_reported(agent, requests=None):
    """Compares with `requests`, by default all of the agent's own loop."""
    told = [request.tokens for request in requests or agent.model.steps]
    expected = Usage(
        input=sum(tokens.input + tokens.written for tokens in told),
        output=sum(tokens.output for tokens in told),
        cached=sum(tokens.cached for tokens in told),
    )
    print(f"{agent.harness}: expecting {expected}, and has {agent.state().usage}")
    until(lambda: Usage.total([agent.state().usage])._replace(cost=None) == expected, expected)


def test_claude_code_spends_few_calls_and_its_usage_adds_up(testbed):
    agent = idle_agent(testbed, "claude")
    for _ in range(3):
        check_a_wake_carries_its_mail(agent)
    assert "You have joined. Here:" in agent.model.step(0).text
    check_a_task_costs_take_and_done(agent)
    check_a_late_answer_needs_no_wait(agent)

    first = len(agent.model.steps)
    agent.model.will_call("Agent", description="Look", prompt="Look around")
    send(agent, "Delegate it")
    agent.model.step(first + 3)  # the subagent runs in the background, and its result is a turn
    agent.becomes("parked")
    check_usage_is_what_the_model_reported(agent)
    usage = agent.state().usage
    assert (usage.context, usage.window, usage.cost) == (3150, 1_000_000, None)

    agent.type("/exit")
    agent.becomes("offline")
    assert agent.state().activity == "offline"
    print("after the exit:", agent.state().usage)


def test_claude_code_through_a_rate_limit_a_silence_a_compaction_and_a_crash(testbed):
    agent = idle_agent(testbed, "claude")
    agent.model.rate_limit = RateLimit(seconds=2, is_final=False)
    send(agent, "Try again and again")
    agent.reads("stuck")
    assert "is retrying" in agent.state().reason
    agent.model.rate_limit = None
    agent.becomes("parked")
    assert agent.state().activity == "idle"
    check_a_rate_limit_shows_and_a_resume_wakes(agent)
    check_a_silent_agent_is_reminded_once_and_then_needs_a_person(agent)

    first = len(agent.model.steps)
    agent.type("/compact")
    until(lambda: "Compacted" in agent.screen(), "the compaction")
    summaries = agent.model.steps[first:]  # Claude Code's transcript leaves out these requests
    send(agent, "After the compaction")
    assert "You have taken: task" in agent.model.hears("After the compaction").text
    agent.becomes("parked")

    check_a_crash_shows_and_the_resumed_agent_carries_on(agent)
    unanswered = agent.model.hears("Start something long")
    answered = [step for step in agent.model.steps if step not in (*summaries, unanswered)]
    check_usage_is_what_the_model_reported(agent, answered)
