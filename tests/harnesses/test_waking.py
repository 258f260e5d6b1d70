import json
import os
import sqlite3
from contextlib import closing

from morse_core.harnesses.hooks import error_log
from tests.harnesses.workspace import save
from tests.support import eventually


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
    assert "hello" in joined.hook("codex", "UserPromptSubmit")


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
    joined.send("two\nlines")
    assert process.wait() == 2
    assert "`morse inbox`" in process.stderr.read()


def test_esc_is_read_from_claude_codes_status_file(joined):
    status = save(joined.home / f".claude/sessions/{os.getpid()}.json", '{"status": "busy"}')
    process = watcher(joined, MORSE_LAUNCH=str(joined.home))
    joined.send("hello")
    assert process.poll() is None
    save(status, '{"status": "idle"}')
    assert process.wait() == 2
