"""`up` with eight agents, beside eight `morse join` started at once in terminals of their own.

The harness is a stand-in that runs one hook and the MCP server. A real one would add its own start
to both sides, and so bring the ratio nearer to 1.
"""

import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import tests.fleet
from benchmarks.timing import Figures, NotMeasuredError, medians
from morse_core.config.location import FLEET_FILE
from tests.harnesses.workspace import save
from tests.support import PATIENCE, Room, eventually

AGENTS = 8
_ROUNDS = 5
_POLL_SECONDS = 0.02


def measure(room: Room) -> Figures:
    if not (tmux := shutil.which("tmux")):
        raise NotMeasuredError("tmux is not installed.")
    stand_in = [sys.executable, "-I", str(Path(tests.fleet.__file__).with_name("stand_in.py"))]
    programs = room.folder / "bin"
    save(programs / "claude", f'#!/bin/sh\nexec {shlex.join(stand_in)} "$@"\n').chmod(0o755)
    (programs / "tmux").symlink_to(tmux)
    room.env |= {"PATH": f"{programs}:{os.defpath}", "TMUX_TMPDIR": str(room.folder)}
    subprocess.run(["git", "init", "--quiet"], cwd=room.folder, env=room.env, check=True)
    save(room.folder / FLEET_FILE, f"[agents.peer]\ncount = {AGENTS}\n")
    _up(room)  # which makes the store and approves the plan
    return medians(_ROUNDS, {"up_ms": lambda: _up(room), "up_by_hand_ms": lambda: _by_hand(room)})


def _up(room: Room) -> float:
    """Times `up` until it has exited and every agent's MCP server has joined."""
    try:
        began = time.perf_counter()
        room.json("up", "--yes", "--fresh")
        return _until_all_have_joined(room, began)
    finally:
        room.json("down")


def _by_hand(room: Room) -> float:
    """Times the joins until every agent's MCP server has joined."""
    assert _joined(room) == 0
    with ExitStack() as stack:
        began = time.perf_counter()
        for number in range(1, AGENTS + 1):
            ours, theirs = pty.openpty()
            for descriptor in (ours, theirs):
                stack.callback(os.close, descriptor)
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
            join = room.start("join", f"peer{number}", popen=streams | {"start_new_session": True})
            stack.callback(join.wait)
            stack.callback(os.killpg, join.pid, signal.SIGTERM)
        took = _until_all_have_joined(room, began)
    eventually(lambda: _joined(room) == 0)
    return took


def _until_all_have_joined(room: Room, began: float) -> float:
    """Returns the milliseconds from `began` until all have joined."""
    while _joined(room) < AGENTS:
        assert time.perf_counter() < began + PATIENCE, "An agent did not join."
        time.sleep(_POLL_SECONDS)
    return (time.perf_counter() - began) * 1000


def _joined(room: Room) -> int:
    """Returns how many agents have an MCP server in the room."""
    return int(room.sql("SELECT count(*) FROM sessions WHERE kind = 'holder'")[0][0])
