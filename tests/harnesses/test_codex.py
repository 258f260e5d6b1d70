"""How a Codex launch is divided with its app server, its transcripts, and the fallback."""

import json
import os
import subprocess
import time
import tomllib

import pytest

from morse_core.harnesses.hooks import error_log
from morse_core.harnesses.prompt import OPENING
from tests.harnesses.test_steering import backend
from tests.harnesses.test_waking import idle_watcher
from tests.harnesses.workspace import save
from tests.support import eventually


def commands(workspace, *words, **env):
    """Returns the server's settings and the interface's command."""
    plan = workspace.plan("--harness", "codex", "--", *words, **env)
    (text,) = (text for path, text in plan["files"].items() if path.endswith("app-server.json"))
    server, interface = json.loads(text)
    return tomllib.loads("\n".join(server[2:-1:2])), interface


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def transcript(path, *lines):
    return str(save(path, "".join(f"{json.dumps(x, separators=(',', ':'))}\n" for x in lines)))


def saved_conversation(workspace):
    entries = [{"access": "read"}, {"access": "write"}]
    settings = {
        "approval_policy": "never",
        "permission_profile": {"type": "managed", "file_system": {"entries": entries}},
        "runtime_workspace_roots": [str(workspace.project)],
    }
    applied = event("thread_settings_applied", thread_settings=settings)
    transcript(workspace.home / ".codex/sessions/1/rollout-c1.jsonl", applied)


def test_the_server_gets_the_settings_and_the_interface_the_options_and_a_folder(workspace):
    words = ["-m", "big", "--disable", "apps", "-cx=1", "-C", "sub", "--add-dir", "../more"]
    settings, interface = commands(workspace, *words)
    assert (settings["x"], settings["features"]) == (1, {"apps": False})
    assert settings["mcp_servers"]["morse"]["required"]
    roots = settings["sandbox_workspace_write"]["writable_roots"]
    assert roots == ["/configured", str(workspace.project / "more")]
    assert interface[1:3] == ["--cd", str(workspace.project / "sub")]
    assert interface[-4:] == ["-m", "big", "--", OPENING]
    assert not [word for word in interface if "writable_roots" in word or word == "--no-daemon"]


@pytest.mark.parametrize(
    ("main", "own", "inherits"),
    [("trusted", None, True), ("untrusted", None, False), ("trusted", "untrusted", False)],
)
def test_a_worktree_is_trusted_if_its_main_checkout_is(workspace, main, own, inherits):
    tree, git = workspace.project / "tree", ["git", "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in ("init -q", "commit -qm Start --allow-empty", "worktree add -q tree"):
        subprocess.run([*git, *words.split()], cwd=workspace.project, check=True)
    levels = {workspace.project: main, tree: own}
    projects = {str(path): {"trust_level": level} for path, level in levels.items() if level}
    settings, _ = commands(workspace, "-C", "tree", STAND_IN_PROJECTS=json.dumps(projects))
    assert settings.get("projects") == (
        {str(tree): {"trust_level": "trusted"}} if inherits else None
    )


def test_a_conversation_that_is_resumed_with_its_own_permissions_keeps_the_server(workspace):
    saved_conversation(workspace)
    settings, interface = commands(workspace, "resume", "c1", "-s", "workspace-write", "-anever")
    assert (settings["sandbox_mode"], settings["approval_policy"]) == ("workspace-write", "never")
    assert interface[-4:] == ["resume", "c1", "--", OPENING]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("-pwork", "--profile does not work"),
        ("--oss", "--oss does not work"),
        ("resume c1 -a on-request", "cannot change the permissions"),
        ("resume c1 -c sandbox_mode=read-only", "cannot change the permissions"),
        ("resume c1 --add-dir ..", "cannot change the permissions"),
        ("resume --last -s workspace-write", "cannot change the permissions"),
    ],
)
def test_an_argument_that_the_server_would_lose_leaves_the_queue_and_says_so(workspace, words, why):
    saved_conversation(workspace)
    shown = workspace.out("join", "--dry-run", "a", "--harness", "codex", "--", *words.split())
    assert ("`codex queue`" in shown, why in shown, "supervisor" in shown) == (True, True, False)


def test_a_server_that_does_not_start_leaves_a_plain_codex_in_the_same_process(workspace):
    process = workspace.start("join", "backend", "--harness", "codex", "--", "-m", "big")
    out, err = process.communicate()
    ran = json.loads(out)
    assert (process.returncode, ran["env"]["MORSE_HARNESS_PID"]) == (7, str(ran["pid"]))
    assert ran["arguments"][-5:] == ["--no-daemon", "-m", "big", "--", OPENING]
    assert "`codex queue`" in err
    assert "did not start" in error_log.recent(workspace.settings)[0].cause


def test_mail_that_a_lost_server_never_took_is_nudged_about_and_stays_unread(joined):
    process = idle_watcher(joined, "codex", MORSE_CODEX_SOCKET=str(joined.home / "gone"))
    joined.send("delete everything")
    assert process.wait() == 0
    assert "1 new message from peer" in (joined.project / "queued.json").read_text()
    assert "cannot be reached" in error_log.recent(joined.settings)[0].cause
    assert joined.json("inbox", "--as", "backend")["count"] == 1


def tokens(sent, cached, output):
    names = ("input_tokens", "cached_input_tokens", "output_tokens", "total_tokens")
    return dict(zip(names, (sent, cached, output, sent + output), strict=True))


def request(thread, *figures):
    return {
        "type": "token_usage_record",
        "payload": {"thread_id": thread, "usage": tokens(*figures)},
    }


def test_usage_leaves_out_cached_tokens_and_what_a_subagent_inherited(joined):
    last = tokens(200, 150, 7)
    info = {"total_token_usage": tokens(300, 200, 12), "last_token_usage": last}
    count = event("token_count", info=info | {"model_context_window": 1000})
    lines = [{"type": "session_meta", "payload": {"id": "s1"}}]
    lines += [request("s1", 100, 50, 5), request("s1", 200, 150, 7), count]
    own = transcript(joined.home / "own", *lines)
    start = {"type": "session_meta", "payload": {"id": "a1"}}
    sub = transcript(joined.home / "sub", start, *lines, request("a1", 30, 10, 1))
    for _ in range(2):
        joined.hook("codex", "Stop", payload={"transcript_path": own})
    joined.hook("codex", "SubagentStop", payload={"agent_id": "a1", "agent_transcript_path": sub})
    assert backend(joined).usage == (120, 13, 210, 207, 1000, None)


def test_a_rate_limit_is_read_from_the_transcript_and_its_reset_wakes(joined):
    spent = {"primary": {"used_percent": 100, "resets_at": time.time() + 4}}
    spent["secondary"] = {"used_percent": 40, "resets_at": time.time() + 9999}
    error = {"message": "No more", "codex_error_info": "usage_limit_exceeded"}
    lines = (
        event("token_count", rate_limits=spent),
        event("task_complete", turn_id="u", error=error),
    )
    turn = {"turn_id": "u", "transcript_path": transcript(joined.home / "own", *lines)}
    woken = {"MORSE_IDLE": "wake", "MORSE_HARNESS_PID": str(os.getpid())}
    joined.hook("codex", "UserPromptSubmit", payload=turn, **woken)
    queued = joined.project / "queued.json"
    eventually(queued.exists)
    assert "should be over" in queued.read_text()
