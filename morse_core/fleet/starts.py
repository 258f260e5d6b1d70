"""Describes what an agent's window is to run, and how its start went."""

import json
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from morse_core.config.settings import Settings
from morse_core.fleet.tmux import Server
from morse_core.git import checkouts
from morse_core.git.repository import Repository
from morse_core.git.worktrees import path_of

State = Literal["preparing", "starting", "started", "running", "failed"]


class Start(NamedTuple):
    """What one window is to run."""

    name: str
    words: list[str]
    """The command's arguments, after `morse`."""
    root: Path
    worktree: bool = False
    setup: str | None = None
    is_fresh: bool = False
    """Whether the person asked for a new conversation."""

    @property
    def folder(self) -> Path:
        return path_of(self.root, self.name) if self.worktree else self.root

    def shell_line(self, settings: Settings) -> str:
        """Returns the shell command with which a person could start this agent by hand."""
        steps = [["cd", str(self.folder)], ["morse", *self.words]]
        repository = Repository.at(self.root, settings.environ)
        if repository and self.worktree and not self.folder.exists():
            steps.insert(
                0, ["git", "-C", str(self.root), *checkouts.add_arguments(repository, self.name)]
            )
            steps[2:2] = [["sh", "-c", self.setup]] if self.setup else []
        return " && ".join(map(shlex.join, steps))


class Detached(NamedTuple):
    """How `join --detach` started an agent. It is kept so that the agent can be restarted."""

    name: str
    words: list[str]
    folder: str
    starter: str

    def again(self, *, fresh: bool) -> Start:
        words = with_resume(self.words, resume=not fresh)
        return Start(self.name, words, Path(self.folder), is_fresh=fresh)


class Outcome(NamedTuple):
    name: str
    state: State
    """`running` means that the agent was running before, so nothing was started."""
    notes: tuple[str, ...] = ()
    output: str | None = None
    """The last lines of the agent's screen, if it has failed or is slow to start.

    While it is `preparing`, this is the latest line of `setup`.
    """
    is_resumed: bool = False


def last_detached(server: Server, name: str) -> Detached | None:
    """Returns how the agent was last started, if that was by `join --detach`."""
    try:
        return Detached(*json.loads(server.agent_file(name, "detached").read_bytes()))
    except (OSError, ValueError):
        return None


def with_resume(words: list[str], *, resume: bool) -> list[str]:
    """Returns the arguments of a `morse join` with or without its own `--resume`."""
    end = words.index("--") if "--" in words else len(words)
    own = [word for word in words[:end] if word != "--resume"]
    return [*own, *(["--resume"] if resume else []), *words[end:]]
