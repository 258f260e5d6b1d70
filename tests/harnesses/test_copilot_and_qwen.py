import json
import subprocess

import pytest

from morse_core.harnesses import adapters, prompt
from morse_core.harnesses.hooks import edits
from tests.harnesses.test_join import PARKS, WOKEN, taught, values
from tests.harnesses.test_steering import backend, stop
from tests.harnesses.workspace import save


def written(plan, name):
    return next(text for path, text in plan["files"].items() if path.endswith(name))


@pytest.mark.parametrize(
    ("harness", "words", "lesson", "opens"),
    [
        ("copilot", [], WOKEN, True),
        ("copilot", ["-i", "Build it"], WOKEN, False),
        ("copilot", ["-p", "Build it"], PARKS, False),
        ("qwen", ["--model", "big"], WOKEN, True),
        ("qwen", ["-i", "Build it"], WOKEN, False),
        ("qwen", ["Build it"], PARKS, False),
        ("qwen", ["--input-file", "mine"], PARKS, True),
    ],
)
def test_the_arguments_settle_how_it_idles_and_opens(workspace, harness, words, lesson, opens):
    plan = workspace.plan("--harness", harness, "--", *words)
    assert lesson in taught(plan)
    assert (prompt.OPENING in plan["command"]) == opens
    assert plan["command"][len(plan["command"]) - len(words) :] == words


def test_copilot_is_woken_without_the_flag_that_it_would_save(workspace):
    plan = workspace.plan("--harness", "copilot", COPILOT_CLI_ENABLED_FEATURE_FLAGS="MINE")
    assert "--experimental" not in plan["command"]
    assert plan["env"]["COPILOT_CLI_ENABLED_FEATURE_FLAGS"] == "MINE,EXTENSIONS"


@pytest.mark.parametrize(
    "given", [{"path": "a.py"}, "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch\n"]
)
def test_copilots_edit_names_a_file_or_is_a_bare_patch(given):
    call = {"tool_name": "Edit", "tool_input": given}
    assert edits.paths(adapters.find("copilot"), call) == ["a.py"]


def test_qwen_keeps_the_persons_servers_prompt_and_system_defaults(workspace):
    theirs = {"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}, "ui": {"theme": "dark"}}
    defaults = save(workspace.home / "defaults.json", f"\ufeff// ours\r\n{json.dumps(theirs)}")
    words = ["--mcp-config", '{"mcpServers": {"db": {}}}', "--append-system-prompt=Be kind."]
    plan = workspace.plan(
        "--harness", "qwen", "--", *words, QWEN_CODE_SYSTEM_DEFAULTS_PATH=str(defaults)
    )
    settings = json.loads(written(plan, "defaults.json"))
    assert list(json.loads(written(plan, "mcp.json"))["mcpServers"]) == ["db", "morse"]
    assert values(plan, "--append-system-prompt") == [f"Be kind.\n\n{taught(plan)}"]
    assert (settings["ui"], len(settings["hooks"]["Stop"])) == (theirs["ui"], 2)


@pytest.mark.parametrize("harness", ["copilot", "qwen"])
def test_init_refuses_and_names_join(workspace, harness):
    done = workspace.run("init", "--harness", harness)
    assert (done.returncode, f"--harness {harness}" in done.stderr) == (3, True)
    assert [path.name for path in workspace.project.iterdir()] == [".git"]


def test_qwen_takes_no_tool_result_for_a_prompt(joined):
    launch = {"MORSE_LAUNCH": str(joined.home)}
    joined.send("the schema changed")
    stop(joined)
    assert joined.hook("qwen", "UserPromptSubmit", payload={"prompt": "output"}, **launch) == ""
    assert backend(joined).stop
    typed = dict.fromkeys(("prompt", "submitted_prompt"), "Carry on")
    assert "the schema changed" in joined.hook("qwen", "UserPromptSubmit", payload=typed, **launch)
    assert backend(joined).stop is None


def test_qwen_hears_of_esc_while_a_stop_is_pending(joined):
    plan = joined.plan("--harness", "qwen")
    [group] = json.loads(written(plan, "defaults.json"))["hooks"]["Notification"]
    stop(joined)
    event = json.dumps({"hook_event_name": "Notification", "timestamp": "2026"})
    env = joined.env | {"MORSE_AGENT": "backend", "MORSE_LAUNCH": str(joined.home)}
    subprocess.run(["/bin/sh", "-c", group["hooks"][0]["command"]], input=event, text=True, env=env)
    assert (joined.home / "between-turns").exists()


def test_qwen_ignores_word_of_idleness_that_is_older_than_its_turn(joined):
    def hook(event, second):
        payload = {"timestamp": f"2026-01-01T00:00:0{second}.000Z"}
        joined.hook("qwen", event, payload=payload, MORSE_LAUNCH=str(joined.home))
        return (joined.home / "between-turns").exists()

    events = [("UserPromptSubmit", 2), ("Notification", 1), ("Notification", 3)]
    assert [hook(*event) for event in events] == [False, False, True]
