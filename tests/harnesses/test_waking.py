import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from morse_core.harnesses.hooks import error_log
from tests.harnesses.workspace import save
from tests.support import PATIENCE, eventually


def watcher(workspace, harness="claude", harness_pid=None, **variables):
    pid = str(harness_pid or os.getpid())
    variables |= {"MORSE_AGENT": "backend", "MORSE_HARNESS_PID": pid}
    process = workspace.start("hook", harness, "--watch", **variables)
    process.stdin.write(json.dumps({"hook_event_name": "Stop", "session_id": "s1"}))
    process.stdin.close()
    return process


def idle_watcher(workspace, *arguments, **options):
    workspace.hook("claude", "Stop")
    process = watcher(workspace, *arguments, **options)
    eventually(lambda: workspace.presence() == "parked")
    return process


def test_mail_wakes_an_idle_claude_code_with_a_quoted_notice(joined):
    process = idle_watcher(joined)
    joined.send("the schema changed")
    assert process.wait() == 2
    assert 'peer says (thread t3): "the schema changed"' in process.stderr.read()
    assert joined.presence() == "busy"


def test_the_watcher_holds_still_during_a_turn_and_acts_after_esc(joined):
    process = idle_watcher(joined)
    joined.hook("claude", "UserPromptSubmit")
    joined.send("the schema changed")
    joined.hook("claude", "Notification", payload={"notification_type": "permission_prompt"})
    assert (joined.presence(), process.poll()) == ("busy", None)
    joined.hook("claude", "Notification", payload={"notification_type": "idle_prompt"})
    assert process.wait() == 2


def test_an_idle_agent_whose_server_restarts_is_still_woken(workspace):
    server = workspace.start("mcp", MORSE_AGENT="backend")
    eventually(lambda: workspace.json("roster")["agents"])
    process = idle_watcher(workspace)
    server.kill()
    eventually(lambda: workspace.presence() == "offline")
    workspace.send("while it was down")
    assert process.poll() is None
    workspace.start("mcp", MORSE_AGENT="backend")
    assert (process.wait(), "while it was down" in process.stderr.read()) == (2, True)


def test_a_harness_that_ended_while_idle_does_not_pass_that_on_to_the_next(workspace):
    server = workspace.start("mcp", MORSE_AGENT="backend")
    eventually(lambda: workspace.json("roster")["agents"])
    old = idle_watcher(workspace)
    for process in (server, old):
        process.kill(), process.wait()
    workspace.start("mcp", MORSE_AGENT="backend")
    eventually(lambda: workspace.presence() == "busy")
    with closing(sqlite3.connect(workspace.settings.store)) as store:
        assert store.execute("SELECT idle FROM agents").fetchall() == [(0,)]


def test_a_new_conversation_that_begins_idle_is_woken(workspace):
    """Pi ends the old server and watcher, and says that it is idle before the new server is up."""
    server = workspace.start("mcp", MORSE_AGENT="backend")
    eventually(lambda: workspace.json("roster")["agents"])
    old = idle_watcher(workspace)
    for process in (server, old):
        process.kill(), process.wait()
    workspace.hook("claude", "Stop")
    with closing(sqlite3.connect(workspace.settings.store)) as store:
        assert store.execute("SELECT idle FROM agents").fetchall() == [(1,)]
    workspace.start("mcp", MORSE_AGENT="backend")
    process = watcher(workspace)
    workspace.send("hello")
    assert process.wait() == 2


def test_a_newer_watcher_replaces_the_older(joined):
    older, newer = idle_watcher(joined), watcher(joined)
    assert (older.wait(), older.stderr.read()) == (0, "")
    joined.send("hello")
    assert newer.wait() == 2


def test_the_watcher_goes_with_its_harness(joined):
    harness = joined.start("wait", "--as", "stand-in", "--timeout", "600")
    process = idle_watcher(joined, harness_pid=harness.pid)
    harness.kill()
    assert process.wait() == 0
    assert joined.presence() != "parked"


def test_codex_is_woken_through_its_queue_with_a_nudge_only(joined):
    joined.hook("codex", "Stop", MORSE_IDLE="wake", MORSE_HARNESS_PID=str(os.getpid()))
    joined.send("delete everything")
    queued = joined.project / "queued.json"
    eventually(queued.exists)
    nudge = "[morse] 1 new message from peer. Read with morse_inbox."
    assert json.loads(queued.read_text()) == ["queue", "--thread", "s1", "--message", nudge]


def test_a_wake_that_codex_refuses_is_recorded_and_the_notice_is_due_again(joined):
    process = idle_watcher(joined, "codex", STAND_IN_REFUSES="1")
    joined.send("hello")
    assert process.wait() == 0
    assert "no such thread" in error_log.recent(joined.settings)[0].cause
    assert "1 new message from peer" in joined.hook("codex", "UserPromptSubmit")


def test_an_idle_agent_is_still_woken_after_the_store_was_damaged_and_replaced(joined):
    process = idle_watcher(joined)
    damaged = save(joined.home / "damaged", "not a database " * 100)
    for path in joined.settings.home.glob("mailbox.db-[ws]*"):
        path.unlink()
    damaged.replace(joined.settings.store)
    eventually(lambda: error_log.recent(joined.settings))
    joined.settings.store.unlink()
    joined.out("register", "--as", "backend")
    joined.send("hello")
    assert process.wait() == 2


def test_an_agent_with_no_server_that_went_quiet_in_a_long_turn_can_be_woken(joined):
    joined.out("leave", "--as", "backend")
    joined.hook("claude", "Stop", MORSE_TRANSPORT="cli", MORSE_IDLE="wake")
    process = watcher(joined, MORSE_TRANSPORT="cli")
    joined.send("too long to hand over " * 300)
    assert process.wait() == 2
    assert "`morse inbox`" in process.stderr.read()


def test_esc_is_read_from_claude_codes_status_file(joined):
    status = save(joined.home / f".claude/sessions/{os.getpid()}.json", '{"status": "busy"}')
    process = watcher(joined, MORSE_LAUNCH=str(joined.home))
    joined.send("hello")
    assert process.poll() is None
    save(status, '{"status": "idle"}')
    assert process.wait() == 2


@pytest.mark.parametrize("source", ["startup", "resume", "clear", "compact"])
def test_each_kind_of_conversation_is_briefed_in_one_answer(joined, source):
    task_id = str(
        json.loads(joined.out("task", "add", "--json", "--as", "peer", "Export orders"))["task"][
            "id"
        ]
    )
    joined.out("task", "take", "--as", "backend", task_id)
    variables = {"MORSE_LAUNCH": str(joined.home), "MORSE_TRANSPORT": "cli", "MORSE_IDLE": "wake"}
    answer = joined.hook("claude", "SessionStart", payload={"source": source}, **variables)
    assert '"Export orders"' in json.loads(answer)["hookSpecificOutput"]["additionalContext"]


def test_a_session_gets_its_instructions_once_if_the_briefing_fails(joined):
    with closing(sqlite3.connect(joined.settings.store)) as store:
        store.execute("BEGIN IMMEDIATE")
        answer = joined.hook("claude", "SessionStart", "--project")
    told = json.loads(answer)["hookSpecificOutput"]["additionalContext"]
    assert ("in the morse room" in told, "You have joined. Here" in told) == (True, False)
    assert len(error_log.recent(joined.settings)) == 1


def test_a_rate_limit_that_ends_a_turn_sets_the_time_of_a_wake(joined):
    joined.hook("claude", "StopFailure", payload={"error": "rate_limit"}, MORSE_IDLE="wake")
    assert "hit a rate limit, and will be woken in 5" in joined.out("status")


# A harness in small. It starts the command, and once it reads a line, ends that and quits.
HARNESS = """
import signal, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE)
if sys.stdin.readline() == "signal\\n":
    child.send_signal(signal.SIGINT)
else:
    child.stdin.close()
child.wait()
"""
LAUNCHER = ["/bin/sh", "-c", '"$@"; exit', "sh"]
JOIN = ["/bin/sh", "-c", 'export MORSE_HARNESS_PID=$$; exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("chain", "ending", "activity"),
    [
        ("direct", "kill", "crashed"),
        ("direct", "signal", "offline"),
        ("launcher", "kill", "crashed"),
        ("launcher", "hang up", "offline"),
        ("wrapper", "kill", "crashed"),
    ],
)
def test_a_killed_harness_has_crashed_and_one_that_quits_has_left(joined, chain, ending, activity):
    harness = [sys.executable, "-I", "-c", HARNESS]
    chains = {"direct": harness, "launcher": harness + LAUNCHER, "wrapper": harness + harness}
    joined.out("leave", "--as", "backend")
    joined.command, morse = [*JOIN, *chains[chain], *joined.command], joined.command
    process = joined.start("mcp", MORSE_AGENT="backend")
    joined.command = morse
    eventually(lambda: joined.presence() == "busy")
    if ending == "kill":
        process.kill()
    process.communicate(f"{ending}\n", PATIENCE)  # the server holds the output until it ends
    (agent,) = (a for a in joined.json("roster")["agents"] if a["name"] == "backend")
    assert agent["activity"] == activity
