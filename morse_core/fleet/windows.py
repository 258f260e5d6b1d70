"""Opens and closes agents' tmux windows."""

import json
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from morse_core import names
from morse_core.errors import MorseError
from morse_core.fleet import pane, processes
from morse_core.fleet.processes import Record
from morse_core.fleet.terminals import LEAVE_KEY, Terminal
from morse_core.fleet.tmux import SESSION, Server, TmuxError
from morse_core.service.interfaces import Room
from morse_core.types.agents import Agent

_MORE_COLOURS = "set-option -g default-terminal screen-256color"
_KEPT_RUNNING = (
    "This tmux server runs other agents too, so morse has left it running. "
    "End a session of your own with: tmux kill-session -t NAME"
)
# An older tmux ignores the options that it lacks. A high index leaves a list's defaults in place.
_OPTIONS = {
    "remain-on-exit": "on",
    "default-size": "120x40",
    "history-limit": "10000",
    "escape-time": "10",
    # These three tell Shift+Enter from Enter.
    "extended-keys": "on",
    "extended-keys-format": "csi-u",
    "terminal-features[100]": "xterm*:extkeys",
    # These two let a harness's copies and notifications reach the person's terminal.
    "set-clipboard": "on",
    "allow-passthrough": "on",
    # Harnesses need `$TMUX` for keys and copies, so an agent's own tmux commands come here too.
    # A `kill-session` must name its session, since the last `-t` wins.
    "command-alias[100]": f"kill-server=display-message -p '{_KEPT_RUNNING}'",
    "command-alias[101]": "kill-session=kill-session -t =name-one-with-t",
    "focus-events": "on",
    "mouse": "on",
    "status-style": "reverse",
    "status-left-length": "40",
    "status-right": f" {LEAVE_KEY} goes back ",
    "window-status-format": " #W ",
    "window-status-current-format": "#[noreverse,bold] #W ",
}


def running(server: Server) -> dict[str, Record]:
    """Returns each agent's running program by name key, even if it has outlived its window."""
    found = filter(None, map(processes.running, server.folder.glob("*.process")))
    return {names.key(record.label): record for record in found}


async def not_joined(room: Room, roster: Iterable[Agent]) -> list[str]:
    """Returns the names of the agents whose program runs, but that are not online."""
    server = await Server.of(room)
    online = {names.key(agent.name) for agent in roster if agent.online}
    found = running(server) if server else {}
    return sorted(record.label for key, record in found.items() if key not in online)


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
    window = ["-P", "-F", "#{pane_pid} #{pid} #{socket_path}", "-n", name]
    window += [sys.executable, "-I", "-S", "-X", "utf8", pane.__file__, path]
    try:
        printed = server.run(
            *_opening_commands(server, room, window),
            ["set-option", "-p", "@morse_agent", name],
            ["set-option", "-p", "@morse_starter", starter or ""],
        )
    except MorseError:
        Path(path).unlink(missing_ok=True)  # it may hold the person's token
        raise
    pane_pid, server_pid, socket_path = printed.removesuffix("\n").split(" ", 2)
    server.record(int(server_pid), socket_path)
    processes.record(server.agent_file(name, "process"), name, int(pane_pid))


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
        # Before 3.3 the default is `screen`, which has eight colours.
        ["if-shell", "-F", "#{==:#{default-terminal},screen}", _MORE_COLOURS],
        ["bind-key", "-n", LEAVE_KEY, "detach-client"],
        ["new-session", "-d", "-E", "-s", SESSION, *window],
    ]
