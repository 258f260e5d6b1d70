"""The real commands, in a pseudo-terminal."""

import os
import pty
import re
import select
import signal
from contextlib import contextmanager

import psutil
import pytest

from morse_tui.notifying import RESTORE_TITLE
from tests.support import PATIENCE, bodies


@contextmanager
def terminal(room, *words, **env):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = room.start(
        *words, popen=streams, TERM="xterm-256color", COLUMNS="120", LINES="36", **env
    )
    output = bytearray()

    def until(text):
        while text.encode() not in output:
            assert select.select([ours], [], [], PATIENCE)[0], output[-2000:]
            output.extend(os.read(ours, 1 << 16))
        return output.decode(errors="replace")

    try:
        yield process, until, lambda keys: os.write(ours, keys.encode())
    finally:
        os.close(ours)
        os.close(theirs)


LEFT_THE_SCREEN = "\x1b[?1049l"


@pytest.mark.parametrize("command", ["watch", "demo"])
def test_without_a_terminal_it_refuses(room, command):
    assert "needs a terminal" in room.error(command)
    assert not room.home.exists()


def test_keys_typed_in_one_burst_reach_an_agent_and_no_color_is_obeyed(room):
    room.json("register", agent="web")
    with terminal(room, NO_COLOR="1", COLORTERM="truecolor") as (process, until, press):
        until("1 online")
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
        until("We ship checkout today")
        children = psutil.Process(process.pid).children()
        process.send_signal(ending)
        until(LEFT_THE_SCREEN)
        assert process.wait(PATIENCE) == 0
    assert children
    assert not any(child.is_running() for child in children)
    assert list(room.folder.iterdir()) == []
