"""What the person's own settings, and the harnesses that an agent starts, do to a launch."""

import json
import shlex

import pytest

from tests.harnesses.workspace import save
from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.test_mail import FIRST_PROMPT, PRINT_MODE, offered
from tests.real_harnesses.testbed import until


def conversations(testbed):
    paths = testbed.folder.glob("morse/launches/*/conversation.json")
    return [json.loads(path.read_text()) for path in paths]


@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_the_conversation_is_recorded(testbed, harness):
    agent = testbed.agent("backend", harness)
    agent.join("--", *FIRST_PROMPT[harness], "Build it")
    agent.model.step(0)
    [recorded] = conversations(testbed)
    assert (recorded["harness"], recorded["folder"]) == (harness, str(testbed.project))


def test_a_nested_claude_code_takes_no_notice_and_clear_keeps_them_coming(testbed):
    testbed.morse("init")
    testbed.morse("register", "--as", "backend")
    agent, nested = testbed.agent("backend", "claude"), testbed.agent("nested", "claude")
    agent.environment |= {"MORSE_AGENT": "backend", "CLAUDE_CODE_MCP_ALLOWLIST_ENV": "1"}
    own = [f"{name}={nested.environment[name]}" for name in ("HOME", "ANTHROPIC_BASE_URL")]
    held = agent.model.will_hold("Bash", command=shlex.join(["env", *own, "claude", "-p", "Help"]))
    agent.model.will_call("morse_send", to=["operator"], body="hello from inside")
    agent.start("claude", "--allowedTools=Bash", "--", "Build it")
    agent.model.step(0)
    first = conversations(testbed)
    testbed.morse("send", "backend", "for the parent")
    held.set()
    agent.model.hears("for the parent")
    assert nested.model.steps
    assert not any("for the parent" in step.text for step in nested.model.steps)
    assert conversations(testbed) == first
    assert "hello from inside" in testbed.morse("inbox")
    until(lambda: agent.screen().count("Done.") > 1, "the turn's end")
    agent.type("/clear")
    until(lambda: conversations(testbed) != first, "the new conversation")
    testbed.morse("send", "backend", "after the clear")
    agent.type("Go on")
    agent.model.hears("after the clear")


def test_claude_codes_allowlist_still_gives_the_server_its_name(testbed):
    agent = testbed.agent("backend", "claude")
    agent.environment["CLAUDE_CODE_MCP_ALLOWLIST_ENV"] = "1"
    agent.join("--description", "Owns ${HOME}")
    agent.becomes("parked")
    assert agent.state().description == "Owns ${HOME}"
    testbed.morse("send", "backend", "hello from outside")
    agent.model.hears("hello from outside")


def test_gemini_reads_what_the_persons_memory_file_imports(testbed):
    agent = testbed.agent("backend", "gemini")
    save(agent.home / ".gemini/GEMINI.md", "@./rules.md\n")
    save(agent.home / ".gemini/rules.md", "Indent with tabs.")
    agent.join("--", *PRINT_MODE["gemini"], "Build it")
    assert "Indent with tabs." in agent.model.step(0).text
    assert offered(agent.model.step(0))
    assert [each["harness"] for each in conversations(testbed)] == ["gemini"]


def test_init_works_with_an_opencode_jsonc_that_has_comments(testbed):
    save(testbed.project / "opencode.jsonc", '// mine\n{"autoupdate": false}\n')
    testbed.morse("init", "--harness", "opencode")
    testbed.morse("register", "--as", "backend")
    agent = testbed.agent("backend", "opencode")
    agent.environment["MORSE_AGENT"] = "backend"
    agent.start("opencode", "run", "Build it")
    assert offered(agent.model.step(0))
    assert [each["harness"] for each in conversations(testbed)] == ["opencode"]
