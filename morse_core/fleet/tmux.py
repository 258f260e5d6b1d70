"""Runs a tmux server for each room, so that the person's own tmux is never touched."""

import hashlib
import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from morse_core import names
from morse_core.config import environment
from morse_core.config.settings import Settings, make_private_folder
from morse_core.errors import MorseError
from morse_core.fleet import processes
from morse_core.harnesses import programs
from morse_core.service.interfaces import Room
from morse_core.text import one_line

SESSION = "fleet"
MISSING = (
    "This needs tmux 3.0 or later, and there is none on the PATH. "
    "Install it with `brew install tmux` or `sudo apt install tmux`."
)

_PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.02


class TmuxError(MorseError):
    """tmux refused a command."""


class Server:
    """A room's tmux server."""

    def __init__(self, program: str, socket: str, settings: Settings) -> None:
        self.socket, self._program, self._settings = socket, program, settings
        self.folder = settings.home / "fleets" / socket
        """Holds morse's files for this server: its locks, and the records of its processes."""
        self._record = self.folder / "server.json"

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
    def command(self) -> list[str]:
        """The command that reaches the server, whatever `$TMUX_TMPDIR` was when it started."""
        running = processes.running(self._record)
        place = ["-S", running.label] if running else ["-L", self.socket]
        return [self._program, *place, "-f", os.devnull]

    def record(self, pid: int, socket_path: str) -> None:
        """Records where the running server listens."""
        processes.record(self._record, socket_path, pid)

    def agent_file(self, name: str, kind: str) -> Path:
        return self.folder / f"{hashlib.sha256(names.key(name).encode()).hexdigest()[:16]}.{kind}"

    @property
    def holds_this_process(self) -> bool:
        """Whether this process runs in one of the server's panes."""
        socket_path = (self._settings.get("TMUX") or "").rsplit(",", 2)[0]
        return os.path.basename(socket_path) == self.socket

    def run(self, *commands: list[str]) -> str:
        """Runs tmux commands in one go, so that no pane ends in between. Returns their output."""
        self._restore_socket()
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
            place = shlex.join(self.command[1:3])
            raise MorseError(f"tmux did not answer. Check `tmux {place} ls`.") from None
        if done.returncode:
            raise TmuxError(f"tmux said: {one_line(done.stderr)}")
        return done.stdout

    def _restore_socket(self) -> None:
        """Has a running server make its socket again, if a cleaner of /tmp has deleted it."""
        running = processes.running(self._record)
        if running is None or (path := Path(running.label)).exists():
            return
        make_private_folder(path.parent)
        if path.parent.stat().st_uid != os.getuid():
            raise MorseError(f"{path.parent} is another user's, so tmux cannot use it. Remove it.")
        with suppress(ProcessLookupError):
            os.kill(running.pid, signal.SIGUSR1)
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not path.exists() and processes.running(self._record):
            if time.monotonic() > give_up_at:
                raise MorseError(f"tmux (pid {running.pid}) did not make {path} again. End it.")
            time.sleep(_POLL_SECONDS)


def chained(*commands: list[str]) -> list[str]:
    """Joins tmux commands into one list of arguments."""
    return [word for command in commands for word in (";", *command)][1:]
