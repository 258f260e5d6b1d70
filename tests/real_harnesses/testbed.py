"""A room of real harnesses, each in a terminal of a private tmux server."""

import asyncio
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from morse_core import Mailbox
from morse_tui.cli import MORSE
from tests.real_harnesses import homes
from tests.real_harnesses.model import PATIENCE_SECONDS, Model

LINK = "morse-test"
"""The one interface that a test may add."""

# The PATH holds these and the scratch harnesses, so no other copy of a harness can be found.
_UTILITIES = (
    "node",
    "git",
    "sh",
    "bash",
    "env",
    "cat",
    "rm",
    "ls",
    "uname",
    "ps",
    "sleep",
    "which",
)


class Agent:
    def __init__(self, testbed: "Testbed", name: str, harness: str) -> None:
        self.testbed, self.name, self.harness = testbed, name, harness
        self.model, self.home = Model(), testbed.folder / f"home-{name}"
        own = getattr(homes, harness)(self.home, testbed.project, self.model.url)
        self.environment = testbed.environment | own | {"HOME": str(self.home)}

    def join(self, *words: str) -> None:
        self.start(*MORSE, "join", self.name, "--harness", self.harness, *words)

    def start(self, *command: str) -> None:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        window = ["-d", "-s", self.name, "-x", "150", "-y", "50", "-c", str(self.testbed.project)]
        self.testbed.tmux("new-session", *window, "env", "-i", *variables, *command)

    def press(self, key: str) -> None:
        self.testbed.tmux("send-keys", "-t", self.name, key)

    def type(self, text: str) -> None:
        self.testbed.tmux("send-keys", "-t", self.name, "-l", text)
        until(lambda: text in self.screen(), "the typed text")
        time.sleep(0.5)  # an Enter that comes sooner is taken for part of a paste
        self.press("Enter")

    def screen(self) -> str:
        return self.testbed.tmux("capture-pane", "-p", "-t", self.name)

    def presence(self) -> str | None:
        """Asked in this process: a command for each poll would starve the harnesses."""
        roster = self.testbed.in_room(Mailbox.roster)
        return next((agent.presence for agent in roster if agent.name == self.name), None)

    def state(self):
        return next(a for a in self.testbed.in_room(Mailbox.roster) if a.name == self.name)

    def stop(self, note: str | None = None) -> None:
        self.testbed.in_room(lambda box: box.acting_as().stop(self.name, note=note))

    def resume(self, text: str) -> None:
        self.testbed.in_room(lambda box: box.acting_as().resume(self.name, text))

    def cut_in(self, text: str) -> None:
        self.testbed.in_room(lambda box: box.acting_as().send(self.name, text, now=True))

    def becomes(self, presence: str) -> None:
        until(lambda: self.presence() == presence, f"{self.name} to be {presence}")

    def reads(self, activity: str) -> None:
        """Waits until people see the agent in this state."""
        until(
            lambda: self.presence() and self.state().activity == activity,
            f"{self.name} to read {activity}",
        )

    def kill(self) -> None:
        """Kills the process that `morse join` became, and none of its children."""
        pid = self.testbed.tmux("display-message", "-p", "-t", self.name, "#{pane_pid}")
        psutil.Process(int(pid)).kill()

    def watchers(self) -> list[psutil.Process]:
        return [p for p in self.testbed.processes() if "--watch" in p.info["cmdline"]]

    def end(self) -> None:
        self.testbed.tmux("kill-session", "-t", self.name)


class Testbed:
    __test__ = False  # pytest would collect it by its name

    def __init__(self, folder: Path) -> None:
        self.folder, self.project, self.agents = folder, folder / "project", []
        utilities = folder / "bin"
        utilities.mkdir()
        for name in _UTILITIES:
            if found := shutil.which(name):
                (utilities / name).symlink_to(found)
        (folder / "tmux.conf").write_text("set -g remain-on-exit on\nset -g escape-time 0\n")
        self.environment = {
            "PATH": f"{os.environ['HARNESS_FOLDER']}/node_modules/.bin:{utilities}",
            "HOME": str(folder),
            "MORSE_HOME": str(folder / "morse"),
            "SHELL": str(utilities / "bash"),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }
        self.project.mkdir()
        self._run("git", "init", "--quiet")

    def agent(self, name: str, harness: str) -> Agent:
        self.agents.append(Agent(self, name, harness))
        return self.agents[-1]

    def morse(self, *words: str) -> str:
        return self._run(*MORSE, *words)

    def in_room(self, work):
        async def run():
            async with Mailbox(self.project.name, environ=self.environment) as mailbox:
                return await work(mailbox)

        return asyncio.run(run())

    def status(self) -> dict:
        return json.loads(self.morse("status", "--json"))

    def tmux(self, *words: str) -> str:
        private = ["-S", str(self.folder / "tmux"), "-f", str(self.folder / "tmux.conf")]
        return self._run(shutil.which("tmux"), *private, *words)

    def processes(self) -> list[psutil.Process]:
        """Those that this testbed started, known by the scratch folder in which they run."""
        return [
            process
            for process in psutil.process_iter(["cmdline", "cwd"])
            if process.info["cmdline"] and process.info["cwd"] == str(self.project)
        ]

    def close(self) -> None:
        for agent in self.agents:
            with suppress(subprocess.CalledProcessError):
                print(f"--- {agent.name} ---\n{agent.screen().strip()}")
            sent = [request.body for request in agent.model.requests]
            (self.folder / f"{agent.name}-requests.json").write_text(json.dumps(sent, indent=1))
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for agent in self.agents:
            agent.model.close()

    def _run(self, *command: str) -> str:
        options = {"cwd": self.project, "env": self.environment, "stdin": subprocess.DEVNULL}
        return subprocess.check_output(command, text=True, **options)


def until(condition: Callable[[], object], what: str) -> None:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.7)
