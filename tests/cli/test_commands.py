"""The command line, as a person and a script meet it."""

import gc
import json
import os
import pty
import re
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import toon_format

from morse_core import __version__
from morse_tui.cli import run
from tests.released.surface import commands
from tests.support import PATIENCE, bodies, eventually

HOSTILE = "[bold]x[/] [/ \x1b]0;title\x07\x1b[2J \x9b2J \u202e \r12:00:00 api → web\nnext"
ACTIVE = set("\x1b\x07\x9b\u202e\r")


@pytest.fixture
def pair(room):
    for name in ("api", "web"):
        room.json("register", agent=name)
    return room


def on_a_terminal(room, *words, typed=b"", **options):
    """The command's exit code, and all that it drew."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = room.start(*words, popen=streams, TERM="xterm-256color", **options)
    os.close(theirs)
    os.write(ours, typed)
    drawn = b""
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            drawn += screen.read(65536)
    return command.wait(PATIENCE), drawn.decode()


def test_an_ask_exits_by_its_outcome(pair):
    timed_out = pair.run("ask", "web", "ready?", "--timeout", "0", "--json", agent="api")
    thread = json.loads(timed_out.stdout)["thread_id"]
    pair.run("send", "api", "unrelated", agent="web")
    interrupted = pair.run("wait", "--thread", thread, agent="api")
    resumed = pair.start("wait", "--thread", thread, agent="api")
    pair.await_parked("api")
    pair.run("reply", thread, "all", "set", "--as", "web")
    assert b"all set" in resumed.communicate(timeout=PATIENCE)[0]
    assert [done.returncode for done in (resumed, timed_out, interrupted)] == [0, 1, 2]
    assert "unrelated" in interrupted.stdout
    assert f"morse wait --thread {thread}" in interrupted.stdout


@pytest.mark.parametrize(
    ("words", "env", "cause"),
    [
        (["ask", "--no-such-flag"], {}, "morse ask --help"),
        (["sned"], {}, "send"),
        (["send", "operator", "- item"], {}, "Put -- before"),
        (["send", "operator", "run", "ls", "-h"], {}, "Put -- before"),
        (["ask", "operator", "--help", "works?"], {}, "must stand alone"),
        (["roles", "new", "operator"], {}, "the person's name"),
        (["prompt", "operator"], {}, "the person's name"),
        (["status", "working"], {}, "status set STATE"),
        (["send", "web"], {}, "TEXT"),
        (["send", "nobody", "hi"], {}, "Here: api"),
        (["send", "operator", "-"], {}, "empty"),
        (["inbox", "--json", "--toon"], {}, "Choose one"),
        (["status", "set", "asleep"], {}, "not a status"),
        (["wait", "--timeout", "nan"], {}, "0 or more"),
        (["wait"], {"MORSE_WAIT_SECONDS": "soon"}, "MORSE_WAIT_SECONDS"),
        (["roster", "--room"], {}, "needs a name"),
        (["mute", "operator", "--for", "operator"], {}, "Only the operator"),
        (["history", "--ids", "4,x"], {}, "such as 4,7"),
        (["history", "--ids", "4", "--from", "api"], {}, "Leave out"),
        (["prune", "--older-than", "30"], {}, "30d"),
    ],
)
def test_every_error_exits_3_with_its_cause(room, words, env, cause):
    assert cause in room.error(*words, agent="api", **env)


def test_who_a_command_speaks_as(pair):
    pair.run("send", "web", "one")
    pair.run("send", "web", "two", MORSE_OPERATOR="Sam")
    pair.run("--as=api", "send", "web", "three")
    overruled = pair.run("send", "web", "four", "--as", "web", agent="api")
    assert "ignored" in overruled.stderr
    assert "ignored" in pair.run("roster", "--as", "web", agent="api").stderr
    senders = [message["from"] for message in pair.json("inbox", agent="web")["messages"]]
    assert senders == ["operator", "Sam", "api", "api"]


def test_looking_does_not_put_the_person_on_the_roster(pair):
    for words in (["log"], ["history"], ["status"], ["counters"], ["search", "joined"]):
        assert "web" in pair.run(*words).stdout
    first, _ = pair.json("roster")["agents"]
    assert (first["name"], first["skills"], first["unread"]) == ("api", [], 0)


def test_a_look_keeps_a_shell_agent_present_but_a_slip_joins_nobody(pair):
    pair.sql("UPDATE agents SET seen_at = seen_at - 500")
    pair.json("status", "--as", "api"), pair.json("--as", "wbe", "roster")
    assert pair.sql("SELECT name FROM agents ORDER BY seen_at") == [("web",), ("api",)]
    assert pair.sql("SELECT max(seen_at) - min(seen_at) >= 500 FROM agents") == [(1,)]


def test_a_suggested_command_acts_for_the_same_agent_in_the_same_room(pair):
    asked = pair.run("ask", "web", "ready?", "--timeout=0", "--as", "api", "--room", "shop")
    assert asked.stdout.endswith("morse wait --thread t3 --as api --room shop\n")


def test_standard_input_is_kept_verbatim_less_a_bom(pair):
    pair.run("send", "web", "-", stdin="\ufefffirst\r\n\r\nsecond\n")
    assert bodies(pair.json("inbox", agent="web")["messages"]) == ["first\r\n\r\nsecond\n"]
    assert "UTF-8" in pair.error("send", "web", "-", stdin="héllo".encode("utf-16"))


def test_words_after_a_double_dash_are_only_words(pair):
    pair.run("send", "web", "--", "use", "--room", "or", "--json")
    (message,) = toon_format.decode(pair.run("inbox", "--toon", agent="web").stdout)["messages"]
    assert message["body"] == "use --room or --json"


def test_agents_text_is_inert_in_every_output(pair):
    pair.run("register", "--role", HOSTILE, "--skills", HOSTILE[:30], agent="api")
    pair.run("status", "set", "working", "--note", HOSTILE, agent="api")
    pair.run("send", "web", HOSTILE, "--subject", HOSTILE, agent="api")
    for words in (["log"], ["roster"], ["log", "--toon"], ["export", "--format", "markdown"]):
        shown = pair.run(*words).stdout
        assert "[bold]x[/] [/" in shown
        assert not set(shown) & ACTIVE
    for words in (["log"], ["status"]):
        code, drawn = on_a_terminal(pair, *words, COLUMNS="200")
        assert (code, "[bold]x[/]" in drawn, "\x1b[1;" in drawn) == (0, True, True)
        assert not any(active in drawn for active in ("\x1b]", "\x1b[2J", "\x9b", "\u202e"))
    assert all(
        line.startswith("  |") for line in pair.run("log", "-n", "1").stdout.splitlines()[1:]
    )
    assert pair.json("log")["messages"][-1]["body"] == HOSTILE


def test_a_table_too_wide_for_the_terminal_wraps_and_drops_nothing(room):
    room.run("register", "--role", "backend", agent="a" * 60)
    room.run("status", "set", "blocked", agent="a" * 60)
    _, drawn = on_a_terminal(room, "roster", COLUMNS="80")
    assert ("backend" in drawn, "blocked" in drawn, "…" in drawn) == (True, True, False)


def test_ctrl_c_at_a_prompt_exits_130(pair):
    ours, theirs = pty.openpty()
    command = pair.start("reset", popen=dict.fromkeys(("stdin", "stdout", "stderr"), theirs))
    drawn = b""
    while b"[y/N]" not in drawn:
        drawn += os.read(ours, 4096)
    # Python misses a signal that comes between its prompt and its read.
    eventually(lambda: psutil.Process(command.pid).status() == psutil.STATUS_SLEEPING)
    command.send_signal(signal.SIGINT)
    assert command.wait(PATIENCE) == 130
    os.close(ours), os.close(theirs)


def test_following_the_log(pair):
    following = pair.start("log", "-f", "-n", "1", "--json")
    assert bodies(json.loads(following.stdout.readline())["messages"]) == ["web joined"]
    pair.run("send", "web", "news")
    assert bodies(json.loads(following.stdout.readline())["messages"]) == ["news"]
    following.send_signal(signal.SIGINT)
    assert (following.wait(PATIENCE), following.stderr.read()) == (130, b"")
    assert pair.sql("SELECT * FROM sessions") == []


def test_a_long_body_says_how_to_read_on(pair):
    pair.run("send", "web", "-", stdin="a" * 12_000 + "the end")
    command = pair.run("inbox", agent="web").stdout.splitlines()[-1].partition("morse ")[2]
    assert bodies(pair.json(*command.split())["messages"]) == ["the end"]


def test_mute_receipts_and_leave(pair):
    assert pair.json("mute", "api", "--minutes", "5", agent="web")["muted"][0]["sender"] == "api"
    assert "1,440" in pair.run("mute", "api", "--minutes", "1440", agent="web").stdout
    pair.run("send", "web", "noise", agent="api")
    assert "held: muted" in pair.run("receipts", agent="api").stdout
    assert pair.json("leave", agent="web") == {"you": "web", "online": False}
    assert "offline" in pair.json("send", "web", "bye", agent="api")["warning"]


def test_reset_asks_first_and_spares_other_rooms(pair):
    pair.run("send", "web", "ours")
    pair.run("send", "later", "theirs", "--queue", "--room", "other")
    assert "3 messages (1 unread)" in pair.error("reset")
    assert on_a_terminal(pair, "reset", typed=b"n\n")[0] == 3
    assert len(pair.json("history")["messages"]) == 3
    assert on_a_terminal(pair, "reset", typed=b"y\n")[0] == 0
    assert pair.json("history")["messages"] == pair.json("roster")["agents"] == []
    assert bodies(pair.json("search", "theirs", "--room", "other")["messages"]) == ["theirs"]


def test_many_first_starts_at_once_make_one_private_store(room):
    with ThreadPoolExecutor(10) as pool:
        done = list(pool.map(lambda n: room.run("register", agent=f"w{n}"), range(10)))
    assert [one.stderr for one in done] == [""] * 10
    assert len(room.json("roster")["agents"]) == 10
    for path in (room.home, *room.home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


def test_version_help_and_completion(room):
    assert room.run("--version").stdout == f"morse {__version__}\n"
    assert "--install-completion" in room.run("--help", COLUMNS="120").stdout
    assert "--queue" in room.run("send", "-h", COLUMNS="120").stdout
    completing = {"_MORSE_COMPLETE": "complete_bash", "COMP_WORDS": "morse ros", "COMP_CWORD": "1"}
    assert room.run(**completing).stdout.split() == ["roster"]


@pytest.mark.parametrize("words", ["send operator hi --as api --json", "log", "status", "inbox"])
def test_ordinary_commands_import_nothing_heavy(room, words):
    command = [sys.executable, "-X", "importtime", "-m", "morse_tui.cli", *words.split()]
    done = subprocess.run(command, env=room.env, capture_output=True, text=True, check=True)
    imported = {line.split()[-1].split(".")[0] for line in done.stderr.splitlines()}
    assert "aiosqlite" in imported
    assert not imported & {"mcp", "textual", "rich", "toon_format", "psutil"}


@pytest.mark.parametrize("words", [["wait", "--timeout=0"], ["hook", "claude", "--watch"], ["mcp"]])
def test_whatever_may_run_for_long_collects_its_garbage(room, words):
    report = "atexit.register(lambda: print(gc.isenabled(), file=sys.stderr))"
    script = f"import atexit, gc, sys; from morse_tui.cli import main; {report}; main()"
    room.command = [sys.executable, "-c", script]
    done = room.run(*words, agent="api", stdin='{"hook_event_name": "Stop"}')
    assert done.stderr == "True\n"


def test_an_mcp_server_collects_as_often_as_any_program_once_it_has_started(room):
    report = "atexit.register(lambda: print(gc.get_threshold() == usual, file=sys.stderr))"
    script = "import atexit, gc, sys; usual = gc.get_threshold(); from morse_tui.cli import main"
    room.command = [sys.executable, "-c", f"{script}; {report}; main()"]
    assert room.run("mcp", agent="api", stdin="").stderr == "True\n"


def test_the_help_needs_no_module_that_windows_lacks(room):
    hide = "sys.modules.update(resource=None, termios=None)"
    script = f"import sys, psutil; {hide}; from morse_tui.cli import main; main()"
    room.command = [sys.executable, "-c", script]
    assert "serve" in room.run("help").stdout


@pytest.mark.parametrize("words", ["inbox", "wait", "register", "ask operator ready?"])
def test_the_first_line_of_mail_says_how_to_see_it_all_again(room, words):
    for body in ("one", "two"):
        room.run("send", "web", body, "--queue")
    first = room.run(*words.split(), "--as", "web").stdout.splitlines()[0]
    assert first.startswith("2 messages below")
    assert bodies(room.json(*first.partition("morse ")[2].split())["messages"]) == ["one", "two"]


def test_only_a_command_that_acts_joins_a_name_and_it_says_so(room):
    assert "joined_as_new" not in room.json("register", "backend")
    for words in ("receipts", "leave", "notice", "notice --turn-end", "digest", "stop backend"):
        room.run(*words.split(), "--as", "bakend")
    assert room.sql("SELECT name FROM agents") == [("backend",)]
    assert "Did you mean 'backend'?" in room.run("inbox", "--as", "bakend").stdout
    assert "joined_as_new" not in room.json("inbox", "--as", "bakend")
    assert "new name" in room.json("send", "backend", "hi", "--as", "qa")["joined_as_new"]
    assert "joined_as_new" not in room.json("inbox", agent="docs")
    assert "'docs'" in room.json("register", "doc")["joined_as_new"]


def test_restore_asks_first(room):
    room.run("send", "operator", "kept")
    assert room.json("backup", "copy.db") == {"messages": 1}
    room.run("send", "operator", "later")
    assert "add --force" in room.error("restore", "copy.db")
    code, drawn = on_a_terminal(room, "restore", "copy.db", typed=b"y\n", COLUMNS="300")
    assert (code, "mailbox.db.replaced-1" in drawn) == (0, True)
    assert bodies(room.json("history")["messages"]) == ["kept"]


def test_a_command_run_in_this_process_leaves_nothing_behind(room, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", dict(room.env))
    before = dict(os.environ), gc.isenabled(), gc.get_freeze_count()
    assert run(["--room", "other", "ask", "operator", "ready?", "--timeout=0", "--as=api"]) == 1
    assert "--as api --room other" in capsys.readouterr().out
    assert (dict(os.environ), gc.isenabled(), gc.get_freeze_count()) == before
    assert room.sql("SELECT name FROM rooms") == [("other",)]


def test_no_help_shows_a_python_type(capsys):
    for path, _ in commands():
        assert run([*path.split()[1:], "--help"]) == 0
    shown = capsys.readouterr().out
    assert ("SUBJECT" in shown, "mcp|cli" in shown, re.findall(r"<\w.*>", shown)) == (
        True,
        True,
        [],
    )
