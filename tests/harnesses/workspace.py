"""A scratch project and home, with a PATH that holds only stand-ins for the harnesses."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from morse_core.config.settings import Settings
from morse_core.harnesses.adapters import NAMES
from morse_tui.cli import MORSE
from tests.support import PATIENCE, processes


class Workspace:
    command = MORSE
    fresh = False
    """Set it where a command must be the child of the test's process, and so cannot be forked."""

    def __init__(self, folder: Path) -> None:
        self.project, self.home, self.bin = folder / "shop", folder / "home", folder / "bin"
        for made in (self.project / ".git", self.home, self.bin):
            made.mkdir(parents=True)
        save(self.project / ".git/HEAD", "ref: refs/heads/main\n")
        stand_in = shlex.join([sys.executable, "-I", str(Path(__file__).with_name("stand_in.py"))])
        for name in NAMES:
            save(self.bin / name, f'#!/bin/sh\nexec {stand_in} "$@"\n').chmod(0o755)
        self.env = {"PATH": str(self.bin), "HOME": str(self.home)}
        self.env["CLAUDE_CODE_MANAGED_SETTINGS_PATH"] = str(folder / "managed")
        self.settings = Settings(self.env | {"MORSE_HOME": str(self.home / ".morse")})
        self.started = []

    def run(self, *words, stdin="", **variables):
        process = self.start(*words, **variables)
        out, err = process.communicate(stdin, PATIENCE)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def out(self, *words, **options):
        done = self.run(*words, **options)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def json(self, *words, **options):
        return json.loads(self.out(words[0], "--json", *words[1:], **options))

    def start(self, *words, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.project, "env": self.env | variables, "text": True, **pipes}
        self.started.append(processes.start([*self.command, *words], fresh=self.fresh, **options))
        return self.started[-1]

    def plan(self, *words, **variables):
        return self.json("join", "--dry-run", "backend", *words, **variables)

    def hook(self, harness, event, *flags, payload=None, **variables):
        given = json.dumps({"hook_event_name": event, "session_id": "s1", **(payload or {})})
        return self.out("hook", harness, *flags, stdin=given, MORSE_AGENT="backend", **variables)

    def send(self, body):
        self.out("send", "--as", "peer", "backend", body)

    def presence(self):
        return next(a["presence"] for a in self.json("roster")["agents"] if a["name"] == "backend")

    def close(self):
        for process in self.started:
            with process:
                process.kill()


def save(path: Path, content: str | bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
