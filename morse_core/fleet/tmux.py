"""Runs a tmux server for each room, so that the person's own tmux is never touched."""

import hashlib
import os
import subprocess
from typing import Self

from morse_core import names
from morse_core.config import environment
from morse_core.config.settings import Settings
from morse_core.errors import MorseError
from morse_core.harnesses import programs
from morse_core.service.interfaces import Room
from morse_core.text import one_line

SESSION = "fleet"
MISSING = (
    "This needs tmux 3.0 or later, and there is none on the PATH. "
    "Install it with `brew install tmux` or `sudo apt install tmux`."
)

_PATIENCE_SECONDS = 20


class TmuxError(MorseError):
    """tmux refused a command."""


class Server:
    """A room's tmux server."""

    def __init__(self, program: str, socket: str, settings: Settings) -> None:
        self.socket, self._settings = socket, settings
        self.command = [program, "-L", socket, "-f", os.devnull]
        self.folder = settings.home / "fleets" / socket
        """Holds morse's files for this server: its lock, and those of each starting pane."""

    @classmethod
    async def of(cls, room: Room) -> Self | None:
        """Returns the room's server, which need not be running, or `None` without tmux."""
        program = programs.which("tmux", room.settings)
        if program is None:
            return None
        whose = f"{room.path}\0{names.key(await room.name())}"
        digest = hashlib.sha256(os.fsencode(whose)).hexdigest()[:12]
        return cls(program, f"morse-{digest}", room.settings)

    @classmethod
    async def required(cls, room: Room) -> Self:
        server = await cls.of(room)
        if server is None:
            raise MorseError(MISSING)
        return server

    @property
    def holds_this_process(self) -> bool:
        """Whether this process runs in one of the server's panes."""
        socket_path = (self._settings.get("TMUX") or "").rsplit(",", 2)[0]
        return os.path.basename(socket_path) == self.socket

    def run(self, *commands: list[str]) -> str:
        """Runs tmux commands in one go, so that no pane ends in between. Returns their output."""
        try:
            done = subprocess.run(
                [*self.command, "-u", *chained(*commands)],
                env=environment.for_tmux_server(self._settings.environ),
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise MorseError(f"tmux did not answer. Check `tmux -L {self.socket} ls`.") from None
        if done.returncode:
            raise TmuxError(f"tmux said: {one_line(done.stderr)}")
        return done.stdout


def chained(*commands: list[str]) -> list[str]:
    """Joins tmux commands into one list of arguments."""
    return [word for command in commands for word in (";", *command)][1:]
