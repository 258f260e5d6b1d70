"""`down` when tmux, a harness or another command misbehaves, and what `reset` then removes."""

import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.harnesses.workspace import save
from tests.support import eventually

pytestmark = pytest.mark.timeout(600)  # each starts dozens of processes

HOLD = """
import os, signal, sys, types, asyncio, pathlib
from morse_core.fleet import locks
async def hold():
    async with locks.on_windows(types.SimpleNamespace(folder=pathlib.Path(sys.argv[1]))):
        os.kill(os.getpid(), signal.SIGSTOP)
asyncio.run(hold())
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_fleet_is_found_from_another_tmpdir_and_after_its_socket_is_swept(fleet):
    fleet.write("[agents.api]\n[agents.web]")
    fleet.up("api")
    (other := fleet.sockets / "other").mkdir()
    assert fleet.up(TMUX_TMPDIR=str(other))["api"] == {"name": "api", "state": "running"}
    (socket,) = fleet.sockets.rglob("morse-*")
    assert fleet.json("down", "web", TMUX_TMPDIR=str(other))["ended"] == ["web"]
    tmux = psutil.Process(fleet.runs("api")[0]["pid"]).parent()
    shutil.rmtree(socket.parent)
    assert fleet.json("down")["ended"] == ["api"]
    eventually(lambda: has_ended(tmux))


def test_an_agent_that_outlived_tmux_is_ended_with_its_children(fleet):
    fleet.write("[agents.api]\nargs = ['--stubborn']")
    fleet.up()
    harness = psutil.Process(fleet.runs("api")[0]["pid"])
    family, tmux = [harness, *harness.children(recursive=True)], harness.parent()
    tmux.kill()
    eventually(lambda: has_ended(tmux))
    assert "outlived its window" in fleet.up()["api"]["notes"][0]
    assert fleet.json("down")["ended"] == ["api"]
    assert [process for process in family if not has_ended(process)] == []


def test_a_suspended_command_is_named(fleet):
    fleet.out("down")
    (folder,) = (fleet.home / ".morse/fleets").iterdir()
    with subprocess.Popen([sys.executable, "-c", HOLD, folder]) as holder:
        try:
            eventually(lambda: psutil.Process(holder.pid).status() == psutil.STATUS_STOPPED)
            refused = fleet.run("down")
        finally:
            holder.send_signal(signal.SIGCONT)
    assert (refused.returncode, f"(pid {holder.pid}) was suspended" in refused.stderr) == (3, True)
    assert fleet.out("down") == "Nobody was running.\n"


def test_reset_and_prune_remove_the_launch_files_of_the_rooms_agents_that_are_gone(fleet):
    def launched():
        return sorted(path.read_text() for path in fleet.home.glob(".morse/launches/*/name"))

    fleet.out("register", "--as", "listed")
    for words in (["listed"], ["stray"], ["stray", "--room", "other"]):
        fleet.run("join", *words, "--", "--crash")
    fleet.out("join", "live", "--detach")
    own = save(fleet.home / "own/settings.json", "{}")
    for folder in fleet.home.glob(".morse/launches/*"):
        (folder / "link").symlink_to(own.parent)
    fleet.out("prune", "--older-than", "1d", "--dry-run")
    assert launched() == ["listed", "live", "stray", "stray"]
    fleet.out("prune", "--older-than", "1d", "--force")
    assert launched() == ["listed", "live", "stray"]
    fleet.out("reset", "--force")
    assert (launched(), own.exists()) == (["live", "stray"], True)
