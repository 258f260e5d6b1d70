import asyncio
import json
import os
import subprocess
import tomllib

import pytest

from morse_core import Mailbox
from morse_core.harnesses import adapters, documents, prompt
from morse_core.harnesses.init import installer
from morse_tui.cli import MORSE
from tests.harnesses.test_init import init
from tests.harnesses.test_waking import watcher
from tests.harnesses.workspace import save
from tests.support import eventually

BEFORE = {
    "claude": "PreToolUse",
    "codex": "PreToolUse",
    "gemini": "BeforeTool",
    "kilo": "tool.execute.before",
    "opencode": "tool.execute.before",
    "pi": "tool_call",
}
AFTER = {
    "claude": "PostToolUse",
    "codex": "PostToolUse",
    "gemini": "AfterTool",
    "kilo": "tool.execute.after",
    "opencode": "tool.execute.after",
    "pi": "tool_result",
}
SUBAGENT = {"agent_id": "a1"}


def in_room(workspace, work):
    async def run():
        async with Mailbox(environ=workspace.settings.environ) as mailbox:
            return await work(mailbox)

    return asyncio.run(run())


def stop(workspace):
    in_room(workspace, lambda box: box.acting_as().stop("backend", note="wrong branch"))


def cut_in(workspace):
    in_room(workspace, lambda box: box.acting_as().send("backend", "skip it", now=True))


def backend(workspace):
    return next(a for a in in_room(workspace, Mailbox.roster) if a.name == "backend")


def shell(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}


@pytest.mark.parametrize(
    ("variable", "inside"),
    [
        *((name, True) for name in ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE")),
        ("MORSE_HARNESS", True),
        ("CODEX_HOME", False),
    ],
)
def test_the_environment_shows_a_harness(variable, inside):
    assert adapters.is_inside_harness({variable: "1"}) is inside
    assert not adapters.is_inside_harness({variable: " "})


def test_each_harness_is_refused_in_its_own_format_and_ends_its_turn_if_it_can(joined):
    stop(joined)
    said = {
        name: json.loads(joined.hook(name, event, payload=shell("make"), MORSE_IDLE="wake"))
        for name, event in BEFORE.items()
    }
    assert all("wrong branch" in json.dumps(answer) for answer in said.values())
    for name in ("claude", "codex"):
        assert said[name]["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert (said["claude"]["continue"], "continue" in said["codex"]) == (False, False)
    assert (said["gemini"]["decision"], said["opencode"]["ends_turn"]) == ("deny", True)
    assert backend(joined).stop == "obeyed"


def test_claude_code_is_woken_by_the_resume_though_its_turn_ended_with_no_event(joined):
    stop(joined)
    joined.hook("claude", "PreToolUse", MORSE_IDLE="wake")
    process = watcher(joined)
    in_room(joined, lambda box: box.acting_as().resume("backend", "carry on"))
    assert (process.wait(), "carry on" in process.stderr.read()) == (2, True)


def test_an_agent_that_parks_keeps_its_turn_and_may_only_park(joined):
    stop(joined)
    for call in ({"tool_name": "mcp__morse__morse_wait"}, shell("morse wait --thread 't3'")):
        assert joined.hook("claude", "PreToolUse", "--project", payload=call) == ""
    assert backend(joined).stop == "asked"
    for command in ("morse wait && make", "morse wait\nmake", "morse wait $(make)", "morse waiter"):
        said = json.loads(joined.hook("claude", "PreToolUse", "--project", payload=shell(command)))
        assert said["hookSpecificOutput"]["permissionDecision"] == "deny"
        assert "continue" not in said


def test_a_subagent_is_stopped_with_its_parent_but_takes_none_of_its_mail(joined):
    cut_in(joined)
    for event in ("PreToolUse", "PostToolUse"):
        assert joined.hook("claude", event, payload=SUBAGENT) == ""
    assert "skip it" in joined.hook("claude", "PreToolUse")
    stop(joined)
    assert "deny" in joined.hook("claude", "PreToolUse", payload=SUBAGENT | shell("morse wait"))


@pytest.mark.parametrize("harness", BEFORE)
def test_urgent_mail_comes_once_from_the_first_hook_that_can_carry_it(joined, harness):
    in_room(joined, lambda box: box.acting_as("peer").send("backend", "the schema changed"))
    cut_in(joined)
    said = [joined.hook(harness, events[harness]) for events in (BEFORE, AFTER)]
    told, other = said if harness in ("claude", "codex") else reversed(said)
    assert ("skip it" in told, "schema" in told, "deny" in told, other) == (True, False, False, "")


def test_only_a_typed_prompt_lifts_a_stop(joined):
    stop(joined)
    for text in (prompt.OPENING, "[morse] 1 new message from peer.", "<task-notification>"):
        joined.hook("codex", "UserPromptSubmit", payload={"prompt": text})
    assert backend(joined).stop
    joined.hook("codex", "UserPromptSubmit", payload={"prompt": "Why did [morse] stop you?"})
    assert backend(joined).stop is None


@pytest.mark.parametrize(
    ("harness", "asks", "clears"),
    [
        ("claude", "PermissionRequest", "PostToolUseFailure"),
        ("claude", "PermissionRequest", "Notification"),
        ("codex", "PermissionRequest", "Interrupt"),
        ("gemini", "Notification", "AfterTool"),
        ("opencode", "permission.asked", "recovered"),
    ],
)
def test_a_permission_prompt_is_reported_and_cleared(joined, harness, asks, clears):
    joined.hook(harness, asks, payload=shell("make") | {"notification_type": "ToolPermission"})
    assert backend(joined).problem == "permission"
    joined.hook(harness, clears, payload={"notification_type": "idle_prompt"})
    assert backend(joined).problem is None


def test_the_answer_to_a_permission_prompt_is_read_from_claude_codes_status_file(joined):
    save(joined.home / f".claude/sessions/{os.getpid()}.json", '{"status": "busy"}')
    joined.hook("claude", "PermissionRequest", MORSE_LAUNCH=str(joined.home))
    watcher(joined, MORSE_LAUNCH=str(joined.home))
    eventually(lambda: backend(joined).problem is None)


def test_an_api_error_is_reported_and_leaves_the_agent_wakeable(joined):
    joined.hook("claude", "StopFailure", payload={"error": "rate_limit"})
    joined.hook("claude", "Notification", payload={"notification_type": "idle_prompt"})
    assert backend(joined).problem == "error"
    process = watcher(joined)
    joined.send("hello")
    assert process.wait() == 2


def test_codexs_api_error_is_read_from_its_transcript_and_it_is_still_woken(joined):
    failed = {"type": "task_complete", "turn_id": "u1", "error": {"message": "rate limit"}}
    line = json.dumps({"type": "event_msg", "payload": failed}, separators=(",", ":")) + "\n"
    turn = {"turn_id": "u1", "transcript_path": str(save(joined.home / "transcript", line))}
    harness = joined.start("wait", "--as", "stand-in", "--timeout", "600")
    woken = {"MORSE_IDLE": "wake", "MORSE_HARNESS_PID": str(harness.pid)}
    joined.hook("codex", "UserPromptSubmit", payload=turn, **woken)
    eventually(lambda: backend(joined).problem == "error")
    joined.send("hello")
    eventually((joined.project / "queued.json").exists)


def launched_hooks(harness, plan):
    if harness == "claude":
        return json.loads(plan["command"][plan["command"].index("--settings") + 1])["hooks"]
    if harness == "codex":
        return tomllib.loads(next(w for w in plan["command"] if w.startswith("hooks=")))["hooks"]
    return json.loads(next(t for p, t in plan["files"].items() if p.endswith(".json")))["hooks"]


def run_in_shell(workspace, groups, event, **variables):
    """What the hook printed, and whether it started Python."""
    done = subprocess.run(
        groups[-1]["hooks"][0]["command"],
        shell=True,
        env=workspace.env | variables | {"PYTHONPROFILEIMPORTTIME": "1"},
        input=json.dumps({"hook_event_name": event}),
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout, bool(done.stderr)


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_under_join_a_tool_call_starts_python_only_when_it_concerns_morse(workspace, harness):
    home = {"MORSE_HOME": str(workspace.home / 'it\'s "my" $HOME `x`')}
    workspace.env |= home
    workspace.settings.environ.update(home)
    in_room(workspace, lambda box: box.acting_as("backend").register())
    hooks = launched_hooks(harness, workspace.plan("--harness", harness))
    before, after = BEFORE[harness], AFTER[harness]
    assert "$HOME" not in json.dumps(hooks)
    for event in (before, after):
        assert run_in_shell(workspace, hooks[event], event, MORSE_AGENT="backend") == ("", False)
    stop(workspace)
    assert "deny" in run_in_shell(workspace, hooks[before], before, MORSE_AGENT="backend")[0]


def test_init_upgrades_a_project_that_has_only_the_hooks_of_a_turn(joined):
    seam = documents.hook_group("morse hook claude --project")
    old = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), seam)}
    path = save(joined.project / ".claude/settings.json", json.dumps(old))
    assert installer.is_installed(
        adapters.find("claude"), joined.project, joined.settings, morse=MORSE
    )
    init(joined)
    hooks = documents.read(path)["hooks"]
    assert all(len(groups) == 1 for groups in hooks.values())
    stop(joined)

    def call(**variables):
        return run_in_shell(joined, hooks["PreToolUse"], "PreToolUse", **variables)

    assert "deny" in call(MORSE_AGENT="backend")[0]
    assert call() == call(MORSE_AGENT="backend", MORSE_HARNESS="claude") == ("", False)


def test_init_replaces_an_older_plugin(workspace):
    old = "// Written by morse: tells it when a turn starts and ends, and passes on its notices.\n"
    path = save(workspace.project / ".opencode/plugins/morse.js", old)
    init(workspace, "opencode")
    assert "tool.execute.before" in path.read_text()
