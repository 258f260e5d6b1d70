"""Opens and closes agents' tmux windows."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import AsyncFileLock, FileLock, Timeout

from morse_core import names
from morse_core.config.settings import make_private_folder
from morse_core.fleet import pane
from morse_core.fleet.terminals import LEAVE_KEY, Terminal
from morse_core.fleet.tmux import SESSION, Server, TmuxError

_OPTIONS = {
    "remain-on-exit": "on",
    "default-size": "120x40",
    "history-limit": "10000",
    "escape-time": "10",
    "extended-keys": "on",
    "focus-events": "on",
    "mouse": "on",
    "status-style": "reverse",
    "status-left-length": "40",
    "status-right": f" {LEAVE_KEY} goes back ",
    "window-status-format": " #W ",
    "window-status-current-format": "#[noreverse,bold] #W ",
}


def lock(server: Server) -> FileLock:
    """Returns the lock to hold from listing windows to changing them, so no agent starts twice."""
    make_private_folder(server.folder)
    return FileLock(server.folder / "lock", mode=0o600)


def start_lock(server: Server, name: str) -> AsyncFileLock:
    """Returns the lock to hold while an agent's worktree is prepared. Take it before `lock`.

    `setup` may run for minutes, during which `lock` would keep every other command waiting.
    """
    make_private_folder(server.folder)
    return AsyncFileLock(agent_file(server, name, "lock"), mode=0o600, run_in_executor=False)


def is_starting(server: Server, name: str) -> bool:
    """Returns whether some `up` holds the agent's `start_lock`."""
    try:
        with FileLock(agent_file(server, name, "lock"), mode=0o600, blocking=False):
            return False
    except Timeout:
        return True


def agent_file(server: Server, name: str, kind: str) -> Path:
    return server.folder / f"{hashlib.sha256(names.key(name).encode()).hexdigest()[:16]}.{kind}"


def open_window(
    server: Server,
    room: str,
    name: str,
    *,
    command: list[str],
    folder: Path,
    environment: Mapping[str, str],
    starter: str | None,
) -> None:
    descriptor, path = tempfile.mkstemp(".json", dir=server.folder)
    with open(descriptor, "w") as file:
        json.dump({"command": command, "folder": str(folder), "environment": {**environment}}, file)
    window = ["-n", name, sys.executable, "-I", "-S", "-X", "utf8", pane.__file__, path]
    try:
        server.run(
            *_opening_commands(server, room, window),
            ["set-option", "-p", "@morse_agent", name],
            ["set-option", "-p", "@morse_starter", starter or ""],
        )
    except TmuxError:
        Path(path).unlink(missing_ok=True)
        raise


def signal_group(terminal: Terminal, number: int) -> None:
    """Signals a terminal's whole process group, since some launchers pass no signal on."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(terminal.pid, number)


def close(terminal: Terminal) -> None:
    with suppress(TmuxError):  # the person has closed it
        terminal.server.run(["kill-pane", "-t", terminal.pane])


def _opening_commands(server: Server, room: str, window: list[str]) -> list[list[str]]:
    """Returns the tmux commands that open a window, and start the server if that is needed."""
    with suppress(TmuxError):
        server.run(["has-session", "-t", f"={SESSION}"])
        return [["new-window", "-t", f"={SESSION}:", *window]]
    options = _OPTIONS | {"status-left": f" {room} │"}
    return [
        ["start-server"],
        *(["set-option", "-gq", option, value] for option, value in options.items()),
        ["bind-key", "-n", LEAVE_KEY, "detach-client"],
        ["new-session", "-d", "-E", "-s", SESSION, *window],
    ]
