"""The launches of Kilo and Pi."""

import json
import re

import pytest

from morse_core.harnesses.prompt import OPENING


def pi_settings(plan):
    source = plan["files"][plan["command"][plan["command"].index("--extension") + 1]]
    return json.loads(re.search(r"SETTINGS = (.*)", source)[1])


def test_kilo_is_configured_under_its_own_name_and_avoids_its_daemon(workspace):
    plan = workspace.plan("--harness", "kilo", KILO_CONFIG_CONTENT='{"plugin": ["mine"]}')
    config = json.loads(plan["env"]["KILO_CONFIG_CONTENT"])
    assert (config["plugin"][0], list(config["mcp"])) == ("mine", ["morse"])
    assert (plan["idle"], plan["env"]["KILO_NO_DAEMON"]) == ("wake", "1")
    assert "OPENCODE_CONFIG_CONTENT" not in plan["env"]
    assert workspace.plan("--harness", "kilo", KILO_PURE="1")["idle"] == "park"


def test_init_gives_kilo_files_of_its_own(workspace):
    workspace.out("init", "--harness", "kilo")
    assert "morse" in json.loads((workspace.project / "kilo.json").read_text())["mcp"]
    assert '"hook", "kilo"' in (workspace.project / ".kilo/plugins/morse.js").read_text()


@pytest.mark.parametrize(
    ("words", "idle", "opens"),
    [
        (["--model", "a/b"], "wake", True),
        (["Build it"], "wake", False),
        (["-p", "Build it"], "park", False),
    ],
)
def test_pi_gets_a_first_prompt_only_if_it_needs_one(workspace, words, idle, opens):
    plan = workspace.plan("--harness", "pi", "--", *words)
    assert (plan["idle"], OPENING in plan["command"]) == (idle, opens)
    assert pi_settings(plan)["server"]["exposure"] == "direct"


@pytest.mark.parametrize(("given", "passed"), [("read", "read,*__morse__*"), ("+grep", "+grep")])
def test_pis_allowlist_keeps_morses_tools(workspace, given, passed):
    assert passed in workspace.plan("--harness", "pi", "--", "--tools", given)["command"]


def test_pi_without_mcp_needs_the_commands(workspace):
    done = workspace.run("join", "backend", "--harness", "pi", "--", "--no-extensions")
    assert (done.returncode, "--transport cli" in done.stderr) == (3, True)
    plan = workspace.plan("--harness", "pi", "--transport", "cli", "--", "--no-extensions")
    assert pi_settings(plan)["server"] is None
