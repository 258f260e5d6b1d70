"""What a program finds in a fleet's window. Put another tmux first on the PATH to test that one."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys

import pytest

from morse_core.config.settings import Settings
from morse_core.fleet import terminals, windows
from morse_core.fleet.tmux import Server
from tests.support import eventually

ECHO = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b[>4;2mready " + os.environ["TERM"].encode())
key = os.read(0, 99)
os.write(1, b"\x1b]52;c;Y29waWVk\a\x1bPtmux;\x1b\x1b]9;notified\a\x1b\\ got " + key.hex().encode())
os.read(0, 1)
"""
SHIFT_ENTER, AS_CSI_U = b"\x1b[27;2;13~", b"\x1b[13;2u"


@pytest.fixture
def window(fleet):
    """Returns a function that runs a program in a window, and returns its terminal."""
    settings = Settings(fleet.env | {"MORSE_HOME": str(fleet.home / ".morse")})
    server = Server(shutil.which("tmux"), "morse-test", settings)
    server.folder.mkdir(parents=True)

    def run(*command):
        given = {"folder": fleet.project, "environment": fleet.env, "starter": None}
        windows.open_window(server, "shop", "api", command=[*command], **given)
        return terminals.listed(server)["api"]

    return run


def test_keys_copies_notifications_and_colours_pass_through_attach(fleet, window):
    terminal, seen = window(sys.executable, "-Sc", ECHO), bytearray()
    ours, theirs = pty.openpty()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return text in seen

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(terminal.attach_command(), env=fleet.env, **streams) as client:
        try:
            eventually(lambda: shows(b"ready"))
            printed = terminal.server.run(["display-message", "-p", "#{version}"])
            version = tuple(map(int, re.findall(r"\d+", printed)))
            os.write(ours, SHIFT_ENTER if version >= (3, 2) else b"x")
            eventually(lambda: shows(b"got"))
            eventually(lambda: shows(b"Y29waWVk") and shows(b"\x1b]9;notified"))
            assert "-256color" in terminal.screen()
            if version >= (3, 2):
                eventually(lambda: shows(b"\x1b[>4;"))  # asks the person's terminal for such keys
                assert terminal.screen().endswith(AS_CSI_U.hex())
        finally:
            client.kill()
            os.close(ours)
            os.close(theirs)


def test_an_agents_own_tmux_commands_end_only_its_own_sessions(window):
    script = """
        tmux new-session -d -s dev; tmux kill-server; tmux kill-session
        tmux kill-session -t dev; echo "left: $(tmux list-sessions -F '#S')."; read _
    """
    terminal = window("/bin/sh", "-c", script)
    eventually(lambda: "left:" in terminal.screen())
    assert "morse has left it running" in terminal.screen()
    assert "left: fleet." in terminal.screen()
