import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harnesses.workspace import Workspace, save
from tests.support import PATIENCE

HERE = Path(__file__).parent


class Project(Workspace):
    """A real repository, in a folder whose name a shell or tmux would mangle."""

    command = (sys.executable, "-P", str(HERE / "patient_morse.py"), str(PATIENCE - 10))

    def __init__(self, folder, sockets):
        super().__init__(folder / """it's "$HOME" #{pid};""")
        self.sockets = sockets
        self.env |= {"TMUX_TMPDIR": str(sockets), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        stand_in = shlex.join([sys.executable, "-I", str(HERE / "stand_in.py")])
        save(self.bin / "claude", f'#!/bin/sh\nexec {stand_in} "$@"\n')
        for name in ("git", "env", "tmux"):
            if found := shutil.which(name):
                (self.bin / name).symlink_to(found)
        shutil.rmtree(self.project / ".git")
        self.git("init", "--quiet")
        self.git("commit", "--allow-empty", "-m", "First")

    def git(self, *words, folder=None):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.check_output(command, cwd=folder or self.project, env=self.env, text=True)

    def write(self, text):
        save(self.project / ".morse/fleet.toml", text)

    def up(self, *words, **variables):
        return {one["name"]: one for one in self.json("up", "--yes", *words, **variables)["agents"]}

    def runs(self, name):
        return [*map(json.loads, (self.home / f"{name}.runs").read_text().splitlines())]

    def roster(self):
        return {agent["name"]: agent for agent in self.json("roster")["agents"]}

    def tmux(self, socket, *words):
        command = [shutil.which("tmux"), "-S", socket, "-f", "/dev/null", *words]
        options = {"env": self.env, "cwd": self.project, "capture_output": True, "text": True}
        return subprocess.run(command, **options).stdout

    def close(self):
        super().close()
        for socket in self.sockets.rglob("*"):
            if socket.is_socket():
                for pane in self.tmux(socket, "list-panes", "-aF", "#{pane_id}").split():
                    self.tmux(socket, "kill-pane", "-t", pane)


@pytest.fixture
def project(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # a socket's path must be short
        made = Project(tmp_path.resolve(), Path(sockets))
        yield made
        made.close()


@pytest.fixture
def fleet(project):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    return project
