"""What `test_whole` and `test_fleet` leave out for Kilo and Pi."""

import pytest

from tests.harnesses.workspace import save
from tests.real_harnesses.testbed import until


@pytest.mark.parametrize(("harness", "words"), [("kilo", ["run"]), ("pi", ["--approve", "-p"])])
def test_a_project_wired_by_init_has_the_tools_and_the_hooks(testbed, harness, words):
    testbed.morse("init", "--harness", harness)
    testbed.morse("register", "--as", "backend")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent = testbed.agent("backend", harness)
    agent.environment["MORSE_AGENT"] = agent.name
    agent.model.will_call("morse_inbox")
    agent.start(harness, *words, "Build it")
    assert "1 new message from peer" in agent.model.step(0).text
    assert "the schema changed" in agent.model.step(1).text


def test_pi_is_woken_after_an_error_and_in_a_new_conversation(testbed):
    agent = testbed.agent("backend", "pi")
    save(agent.home / ".pi/agent/APPEND_SYSTEM.md", "Answer in French.")
    agent.model.is_failing = True
    agent.join("--", "Build it")
    agent.becomes("parked")
    assert [stall["kind"] for stall in testbed.status()["stalls"]] == ["error"]

    agent.model.is_failing = False
    agent.type("/new")
    until(lambda: "Build it" not in agent.screen(), "the new conversation")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    woken = agent.model.hears("1 new message from peer")
    assert "Build it" not in woken.text
    assert "Answer in French." in woken.text
    assert "in the morse room" in woken.text
    assert any(name.endswith("morse_ask") for name in woken.tools)
    assert agent.state().problem is None
