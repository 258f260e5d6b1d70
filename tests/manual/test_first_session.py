"""The first session prints what its page says, with real commands, git and tmux.

A stand-in holds each agent's window, and this file plays the agents' turns. After changing what a
command prints, run this test with `REWRITE_MANUAL=1` to put the new output in the page.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.fleet.conftest import Project
from tests.harnesses.workspace import save
from tests.support import PATIENCE

pytestmark = [
    pytest.mark.timeout(600),
    pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed"),
]

PAGE = Path(__file__).parents[2] / "docs/first-session.md"
BLOCK = re.compile(r"```(sh|toml|console)\n(.*?)```", re.DOTALL)
CART = "def total(prices):\n    return sum(prices)\n"
TESTS = """\
import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_two_prices(self):
        self.assertEqual(total([2, 3]), 5)
"""
EMPTY_CART_TEST = """
    def test_empty_cart(self):
        self.assertEqual(total([]), 0)
"""


class Session(Project):
    """A home folder with no project yet. The page's own commands make the project."""

    def __init__(self, folder, sockets):
        super().__init__(folder, sockets)
        self.project = self.home / "shop"
        save(self.home / ".gitconfig", "[user]\nname = You\nemail = you@example.com\n")
        (self.bin / "python3").symlink_to(sys.executable)
        for name in ("cat", "mkdir"):
            (self.bin / name).symlink_to(shutil.which(name))

    def type(self, line):
        """Runs what the reader types, and returns both output streams as a terminal mixes them."""
        done = subprocess.run(
            re.sub("^morse", lambda _: shlex.join(self.command), line),
            shell=True,
            cwd=self.project if self.project.exists() else self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout.replace(str(self.home), "/home/you")

    def turn(self, name, *steps):
        """Plays a turn of an agent. A step is a morse command, or a dictionary of files to save."""
        (run,) = self.runs(name)

        def morse(*words, stdin=""):
            options = {"cwd": run["folder"], "env": run["env"], "capture_output": True}
            done = subprocess.run([*self.command, *words], input=stdin, text=True, **options)
            assert done.returncode == (1 if words[0] == "ask" else 0), done.stderr

        def hook(event):
            payload = {"hook_event_name": event, "session_id": run["conversation"]}
            morse("hook", "claude", stdin=json.dumps(payload))

        for step in steps:
            if isinstance(step, dict):
                for path, content in step.items():
                    save(Path(run["folder"], path), content)
            else:
                morse(*shlex.split(step))
        hook("Stop")

    def play_agents_after(self, line):
        match line.split()[1:3]:
            case ["up", _]:
                self.turn("lead", "ask operator 'What shall we work on?' --timeout 0")
                self.turn("builder")
                self.turn("tester")
            case ["reply", _]:
                self.turn(
                    "lead",
                    "inbox",
                    "task add 'Write total()' --to builder",
                    "task add 'Test total()' --to tester --after 6",
                )
            case ["task", "list"]:
                done = "task done 6 --note 'It sums the prices.'"
                self.turn("builder", "task take 6", {"cart.py": CART}, done)
                done = "task done 7 --note 'One test, which passes.'"
                self.turn("tester", "task take 7", {"test_cart.py": TESTS}, done)
            case ["task", "reopen"]:
                files = {"test_cart.py": TESTS + EMPTY_CART_TEST}
                self.turn("tester", "inbox", "task take 7", files, "task done 7")


@pytest.fixture
def session(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # a socket's path must be short
        made = Session(tmp_path.resolve(), Path(sockets))
        yield made
        made.close()


def steady(page):
    """Returns the page without what varies between runs: commit ids, times and starting order."""
    page = re.sub(r"\b[0-9a-f]{7,40}\b", "COMMIT", page)
    page = re.sub(r"\b(\d\d:\d\d(:\d\d)?|now|[\d.]+ ?(s|min)( ago)?)\b *", "TIME ", page)
    return re.sub(r"(✓ \w+ started.*\n)+", lambda run: str(sorted(run[0].splitlines())), page)


def test_the_first_session_prints_what_it_says(session):
    def follow(block):
        language, content = block.groups()
        if language == "toml":
            session.write(content)
        elif language == "sh":
            session.type(content)
        else:
            line = content.splitlines()[0].removeprefix("$ ")
            content = f"$ {line}\n{session.type(line)}"
            session.play_agents_after(line)
        return f"```{language}\n{content}```"

    written = PAGE.read_text(encoding="utf-8")
    followed = BLOCK.sub(follow, written)
    if os.environ.get("REWRITE_MANUAL"):
        PAGE.write_text(followed, encoding="utf-8")
    else:
        assert steady(followed) == steady(written)
    assert session.git("show", "main:test_cart.py") == TESTS + EMPTY_CART_TEST
    assert session.git("status", "--porcelain") == ""
