"""Each harness gets the tools and the protocol, and exchanges mail."""

import re

import pytest

from morse_core.mcp_server.schemas import TOOLS
from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.testbed import until

PRINT_MODE = {"claude": ["-p"], "codex": ["exec"], "gemini": ["-p"], "opencode": ["run"]}
FIRST_PROMPT = {"claude": [], "codex": [], "gemini": ["-i"], "opencode": ["--prompt"]}


def offered(request):
    return {tool for tool in TOOLS if any(name.endswith(tool) for name in request.tools)}


def trust_the_projects_hooks(agent):
    if agent.harness == "codex":
        until(lambda: "Trust all and continue" in agent.screen(), "Codex's question")
        agent.press("Down")
        agent.press("Enter")


def exchange_mail(testbed, agent, start):
    agent.model.will_call("morse_send", to=["operator"], body="hello from inside")
    agent.model.will_call("morse_wait")
    start()
    first = agent.model.step(0)
    assert offered(first) == set(TOOLS)
    agent.model.step(1)
    agent.becomes("parked")
    assert "hello from inside" in testbed.morse("inbox")
    testbed.morse("send", agent.name, "hello from outside")
    assert agent.model.hears("hello from outside") is agent.model.step(2)
    return first


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_the_first_request_has_the_tools_the_protocol_and_the_role(testbed, harness):
    roles = testbed.project / ".morse/roles"
    roles.mkdir(parents=True)
    guidance = "".join(f"Rule {number}: keep the schema tidy.\n" for number in range(600))
    (roles / "backend.md").write_text(f'---\ndescription: Owns "$HOME" & {{it}}\n---\n{guidance}')
    agent = testbed.agent("backend", harness)
    words = ["--", *FIRST_PROMPT[harness], "Build the API"]
    first = exchange_mail(testbed, agent, lambda: agent.join(*words))
    assert "Build the API" in first.text
    assert first.text.count("keep the schema tidy") == 600
    assert ("Nothing wakes you" if harness == "gemini" else "end your turn: morse") in first.text
    assert 'Owns \\"$HOME\\" & {it}' in testbed.morse("roster", "--json")


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_print_mode_parks_and_then_exits(testbed, harness):
    agent = testbed.agent("backend", harness)
    first = exchange_mail(
        testbed, agent, lambda: agent.join("--", *PRINT_MODE[harness], "Build it")
    )
    assert "Nothing wakes you" in first.text
    agent.becomes("offline")


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_a_project_wired_by_init_works_with_a_harness_started_by_hand(testbed, harness):
    testbed.morse("init", "--harness", harness)
    testbed.morse("send", "--queue", "backend", "left for you")
    agent = testbed.agent("backend", harness)
    agent.environment["MORSE_AGENT"] = "backend"
    agent.model.will_call("morse_inbox")
    agent.start(harness, *([] if harness == "codex" else PRINT_MODE[harness]), "Build it")
    trust_the_projects_hooks(agent)
    assert offered(agent.model.step(0)) == set(TOOLS)
    assert re.search("operator says|new message from operator", agent.model.step(0).text)
    assert "left for you" in agent.model.step(1).text
    assert '"read"' in testbed.morse("receipts", "--json")


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_join_works_in_a_wired_project_and_teaches_the_protocol_once(testbed, harness):
    testbed.morse("init", "--harness", harness)
    agent = testbed.agent("backend", harness)

    def start():
        agent.join("--", *FIRST_PROMPT[harness], "Build it")
        trust_the_projects_hooks(agent)

    first = exchange_mail(testbed, agent, start)
    assert first.text.count("in the morse room") == 1


def test_claude_code_asks_and_codex_answers(testbed):
    asker, answerer = testbed.agent("frontend", "claude"), testbed.agent("backend", "codex")
    answerer.join()
    answerer.becomes("parked")
    answerer.model.will_call("morse_inbox")
    reading = answerer.model.will_hold("morse_reply", thread_id="t3", body="It is port 8123")
    asker.model.will_call("morse_ask", to="backend", body="Which port is the API on?")
    asker.join("--", "Find the port")
    assert "t3" in answerer.model.hears("Which port is the API on?").text
    reading.set()
    assert asker.model.hears("It is port 8123") is asker.model.step(1)


SHELL_TOOLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
}


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_with_no_mcp_the_commands_run_unprompted(testbed, harness):
    agent, (tool, argument) = testbed.agent("backend", harness), SHELL_TOOLS[harness]
    agent.model.will_call(tool, **{argument: "morse send operator 'hello from a shell'"})
    agent.join("--transport", "cli", "--", *FIRST_PROMPT[harness], "Say hello")
    assert offered(agent.model.step(1)) == set()
    assert "hello from a shell" in testbed.morse("inbox")
    if harness != "gemini":
        agent.becomes("parked")
        testbed.morse("send", "backend", "two\nlines")
        agent.model.hears("Read with `morse inbox`" if harness == "opencode" else '"two')
