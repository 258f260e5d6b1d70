"""Stopping an agent, cutting in, and seeing that its harness is held up."""

import json

import pytest

from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.test_attention import WOKEN
from tests.real_harnesses.test_mail import FIRST_PROMPT, SHELL_TOOLS, trust_the_projects_hooks
from tests.real_harnesses.testbed import until

ALLOW_SHELL = {
    "claude": ["--allowedTools=Bash"],
    "codex": ["--sandbox", "workspace-write"],
    "gemini": ["--allowed-tools=run_shell_command"],
    "opencode": [],
}


class Script:
    """A shell tool call that runs until it is released."""

    def __init__(self, agent, name, **arguments):
        self._path = agent.testbed.project / name
        self._path.write_text(
            f": > {name}.started; until [ -e {name}.go ]; do sleep 0.2; done; : > {name}.finished"
        )
        tool, command = SHELL_TOOLS[agent.harness]
        if agent.harness == "codex":
            arguments["yield_time_ms"] = 30_000
        agent.model.will_call(tool, **{command: f"sh {name}"}, **arguments)

    def has(self, stage):
        return self._path.with_suffix(f".{stage}").exists()

    def starts(self):
        until(lambda: self.has("started"), "the tool to start")

    def release(self):
        self._path.with_suffix(".go").touch()


def start(agent, wiring="join", *options):
    words = [*options, *ALLOW_SHELL[agent.harness], *FIRST_PROMPT[agent.harness], "Build it"]
    if wiring == "join":
        agent.join("--", *words)
        return
    agent.testbed.morse("init", "--harness", agent.harness)
    agent.environment["MORSE_AGENT"] = agent.name
    agent.start(agent.harness, *words)
    trust_the_projects_hooks(agent)


@pytest.mark.parametrize("wiring", ["join", "init"])
@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_only_now_cuts_in_and_a_stop_refuses_the_next_call_until_the_resume(
    testbed, harness, wiring
):
    agent = testbed.agent("backend", harness)
    first, second, refused = (Script(agent, name) for name in ("first", "second", "refused"))
    parks = wiring == "init" or harness not in WOKEN
    for _ in range(2 if parks else 0):  # the first park ends at once, to tell of the stop
        agent.model.will_call("morse_wait")
    start(agent, wiring)

    first.starts()
    until(lambda: agent.presence() == "busy", "its server")
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.cut_in("skip the migration")
    first.release()
    second.starts()
    assert "skip the migration" in agent.model.step(1).text

    agent.stop("wrong branch")
    assert agent.state().stop == "asked"
    second.release()
    last = 2 + 2 * parks
    agent.model.step(last)
    agent.becomes("parked")
    assert (second.has("finished"), agent.state().stop) == (True, "obeyed")
    assert len(agent.model.steps) == last + 1
    assert not parks or "wrong branch" in agent.model.step(3).text
    for step in agent.model.steps:
        assert "the schema changed" not in step.text
        assert "new message" not in step.text

    resumed, before = Script(agent, "resumed"), len(agent.model.steps)
    agent.resume("carry on")
    resumed.starts()
    assert any(words in agent.model.step(before).text for words in ("carry on", "new message"))
    assert not refused.has("started")


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_a_stop_outlasts_morses_first_prompt_and_a_typed_one_lifts_it(testbed, harness):
    testbed.morse("register", "--as", "backend")
    agent = testbed.agent("backend", harness)
    agent.stop()
    agent.join("--", *ALLOW_SHELL[harness])
    if harness == "gemini":
        until(lambda: "Done." in agent.screen(), "the first turn")
    else:
        agent.becomes("parked")
    assert agent.state().stop
    script = Script(agent, "typed")
    agent.type("Carry on")
    script.starts()
    assert agent.state().stop is None


@pytest.mark.parametrize(("harness", "tool"), [("claude", "Agent"), ("opencode", "task")])
def test_a_stop_reaches_a_subagent_but_urgent_mail_does_not(testbed, harness, tool):
    agent = testbed.agent("backend", harness)
    kind = {"subagent_type": "general"}
    if harness == "claude":
        kind = {"subagent_type": "general-purpose", "run_in_background": False}
    agent.model.will_call(tool, description="Look", prompt="Look around", **kind)
    first, second, refused = (Script(agent, name) for name in ("first", "second", "refused"))
    start(agent)
    first.starts()
    agent.cut_in("skip the migration")
    first.release()
    second.starts()
    agent.stop()
    second.release()
    agent.becomes("parked")
    assert not refused.has("started")
    assert not any("skip the migration" in step.text for step in agent.model.steps)


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_a_permission_prompt_shows_until_it_is_answered(testbed, harness):
    agent = testbed.agent("backend", harness)
    agent.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps({"permission": {"bash": "ask"}})
    escalated = {"sandbox_permissions": "require_escalated", "justification": "To build"}
    script = Script(agent, "guarded", **(escalated if harness == "codex" else {}))
    agent.model.will_hold()
    agent.join("--", *FIRST_PROMPT[harness], "Build it")
    agent.model.step(0)

    def stalls():
        return [stall["kind"] for stall in testbed.status()["stalls"]]

    until(lambda: stalls() == ["permission"], "the stall")
    agent.press("Enter")
    script.starts()
    if harness in ("codex", "gemini"):  # they say nothing until the tool has run
        script.release()
    until(lambda: not stalls(), "the stall to clear")


@pytest.mark.parametrize("harness", WOKEN)
def test_an_api_error_shows_and_the_agent_is_still_woken(testbed, harness):
    agent = testbed.agent("backend", harness)
    agent.model.is_failing = True
    start(agent)
    agent.becomes("parked")
    assert [stall["kind"] for stall in testbed.status()["stalls"]] == ["error"]
    agent.model.is_failing = False
    testbed.morse("send", "--as", "peer", "backend", "two\nlines")
    agent.model.hears("peer says")
    assert agent.state().problem is None
