"""The real commands, in a pseudo-terminal."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from morse_tui.dashboard.terminal.driver import PasteDecoder
from morse_tui.notifying import RESTORE_TITLE
from tests.dashboard.terminal import terminal
from tests.support import PATIENCE, bodies, eventually

LEFT_THE_SCREEN = "\x1b[?1049l"
DEMO_TITLE = "morse: checkout"  # any message could scroll away before a slow first frame


@pytest.mark.parametrize("command", ["watch", "demo"])
def test_without_a_terminal_it_refuses(room, command):
    assert "needs a terminal" in room.error(command)
    assert not room.home.exists()


def test_keys_typed_in_one_burst_reach_an_agent_and_no_color_is_obeyed(room):
    room.json("register", agent="web")
    with terminal(room, NO_COLOR="1", COLORTERM="truecolor") as (process, until, press):
        until("1 idle")
        press("c/ask web quit a/b now\r")
        screen = until("delivered")
        assert bodies(room.json("inbox", agent="web")["messages"]) == ["quit a/b now"]
        colours = re.findall(r"[34]8;2;(\d+);(\d+);(\d+)", screen)
        assert all(len(set(colour)) == 1 for colour in colours)
        press("q")
        until(LEFT_THE_SCREEN)
        assert "\x1b]2;morse: " in until(RESTORE_TITLE)
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signalled_demo_leaves_no_process_or_folder(room, ending):
    with terminal(room, "demo", TMPDIR=str(room.folder)) as (process, until, _):
        until(DEMO_TITLE)
        children = eventually(psutil.Process(process.pid).children)
        process.send_signal(ending)
        until(LEFT_THE_SCREEN)
        assert process.wait(PATIENCE) == 0
    assert not any(child.is_running() for child in children)
    assert list(room.folder.iterdir()) == []


@pytest.mark.parametrize("command", ["watch", "demo"])
def test_a_dumb_terminal_is_refused(room, command):
    with terminal(room, command, TERM="dumb") as (process, until, _):
        until("TERM is dumb")
        assert process.wait(PATIENCE) == 3


@pytest.mark.parametrize(
    ("command", "shown", "code"),
    [
        ("watch", "1 idle", 0),
        ("demo", DEMO_TITLE, 0),
        ("alerts", "Watching every room", 143),
        ("log -f", "hello\r\n", 143),
    ],
)
def test_it_ends_when_its_terminal_closes_with_no_sighup(room, command, shown, code):
    room.json("send", "operator", "hello", agent="web")
    with terminal(room, *command.split(), TMPDIR=str(room.folder)) as (process, until, _):
        until(shown)
    assert process.wait(PATIENCE) == code
    assert list(room.folder.iterdir()) == [room.home]


def test_a_terminal_of_no_size_is_taken_for_80_by_24_and_may_close(room):
    room.json("send", "operator", "hello", agent="web")
    with terminal(room, COLUMNS="", LINES="") as (process, until, press):
        until("1 idle")
        for text in ("first", "second"):
            press("")
            room.json("send", "operator", text, agent="web")
            output = until(text)
        assert "\x1b[25;1H" not in output[output.index("first") :]
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("command", ["alerts", "log -f"])
@pytest.mark.anyio
async def test_it_ends_the_same_way_if_a_write_finds_the_terminal_closed(room, web, command):
    await web.send("operator", "hello")
    with terminal(room, *command.split()) as (process, until, _):
        until("hello")
    await web.send("operator", "unseen")
    assert process.wait(PATIENCE) == 143


HELD_UPGRADE = """
import os, time
from morse_core.store.mail import words
from morse_tui.cli import main

def held(subject, body, split=words.words):
    while body == "filler-15000" and not os.path.exists("go-on"):
        time.sleep(0.02)
    return split(subject, body)

words.words = held
main()
"""


def test_a_large_store_of_format_1_shows_its_upgrade_and_then_the_room(room):
    room.home.mkdir()
    shutil.copy(Path(__file__).parents[1] / "released/format-1.db", room.store)
    room.sql(
        """WITH RECURSIVE filler (n) AS (SELECT 1 UNION SELECT n + 1 FROM filler WHERE n < 20000)
           INSERT INTO messages (room_id, sender_id, kind, at, length, recipients, body)
           SELECT 1, 1, 'message', 0, length('filler-' || n), 'later', 'filler-' || n FROM filler"""
    )
    room.command = [sys.executable, "-c", HELD_UPGRADE]
    with terminal(room, "watch") as (process, until, press):
        until("% of 20,013 messages")
        (room.folder / "go-on").touch()
        until("filler-20000")
        press("q")
        assert process.wait(PATIENCE) == 0


def test_pastes_and_keys_behind_enter_arrive_whole_and_in_order(room):
    room.json("register", agent="web")
    with terminal(room, popen={"stderr": subprocess.DEVNULL}) as (process, until, press):
        until("1 idle")
        press("c@web \x1b[200~one\x1b[106;5utwo\x1b[201~\rc@web caf\udce9 three\r/thr\rq")
        until(LEFT_THE_SCREEN)
        assert process.wait(PATIENCE) == 0
    assert bodies(room.json("inbox", agent="web")["messages"]) == ["one\ntwo", "caf\ufffd three"]


@pytest.mark.parametrize(
    ("pasted", "text"),
    [
        ("a\x1b[106;5ub\x1b[109;5uc\x1b[13ud\x1b[9u", "a\nb\rc\rd\t"),
        ("a\x1b[27;5;106~b\x1b[27;2;13~", "a\nb\r"),
        ("\x1b[31mred\x1b[I\x1b", r"\u001b[31mred\u001b[I\u001b"),
        ("\x1b[55296u\x1b[27u", r"\u001b[55296u\u001b"),
    ],
)
def test_key_codes_in_a_paste_become_text_wherever_a_read_ends(pasted, text):
    around = "\x1b[13u\x1b[200~{0}\x1b[201~\x1b[A\x1b[200~{0}\x1b[201~q"
    given = around.format(pasted)
    for cut in range(len(given)):
        decoder = PasteDecoder()
        assert decoder.feed(given[:cut]) + decoder.feed(given[cut:]) == around.format(text)


def test_ctrl_z_gives_the_terminal_back_until_it_is_continued(room):
    room.json("register", agent="web")
    with terminal(room, popen={"process_group": 0}) as (process, until, press):
        until("1 idle")
        press("\x1a")
        until(LEFT_THE_SCREEN)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        room.json("send", "operator", "meanwhile", agent="web")
        process.send_signal(signal.SIGCONT)
        until("meanwhile")
        press("q")
        until(RESTORE_TITLE)
        assert process.wait(PATIENCE) == 0
