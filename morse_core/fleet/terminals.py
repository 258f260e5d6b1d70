"""Finds and shows the terminals of agents that morse started in tmux. Morse never types in them."""

import asyncio
from typing import NamedTuple

from morse_core import names
from morse_core.fleet.tmux import SESSION, Server, TmuxError, chained
from morse_core.service.interfaces import Room
from morse_core.text import visible

LEAVE_KEY = "F12"
"""The key that leaves an agent's terminal. It has no prefix, which an outer tmux would take."""

_FIELDS = ("pane_id", "window_id", "pane_pid", "pane_dead", "@morse_agent", "@morse_starter")


class Terminal(NamedTuple):
    server: Server
    name: str
    pane: str
    window: str
    pid: int
    is_running: bool
    """False once the program has ended. The window stays, so that its last output can be read."""
    starter: str | None
    """Who ran `join --detach`. `None` for an agent of the fleet file."""

    def screen(self, *, scrollback: int = 0) -> str:
        """Returns the screen as plain text. Raises `MorseError` if the window has been closed."""
        shown = self.server.run(["capture-pane", "-pJ", "-S", str(-scrollback), "-t", self.pane])
        return visible("\n".join(line.rstrip() for line in shown.splitlines()).strip("\n"))

    def attach_command(self) -> list[str]:
        """Returns the command that shows this terminal to the person, until they leave it.

        Inside the room's own tmux server, the command only switches windows and ends at once.
        """
        if self.server.holds_this_process:
            return [*self.server.command, "select-window", "-t", f":{self.window}"]
        # A session of the viewer's own, so that two terminals can show two agents.
        view = chained(
            ["new-session", "-E", "-t", f"={SESSION}"],
            ["set-option", "destroy-unattached", "on"],
            ["select-window", "-t", f":{self.window}"],
        )
        return ["env", "-u", "TMUX", *self.server.command, *view]


async def find(room: Room, name: str) -> Terminal | None:
    """Returns an agent's terminal, or `None` if the agent has no window on this machine."""
    server = await Server.of(room)
    return (await asyncio.to_thread(listed, server)).get(names.key(name)) if server else None


def listed(server: Server) -> dict[str, Terminal]:
    """Returns the agents' terminals by name key. A pane that a person opened is left out."""
    try:
        printed = server.run(["list-panes", "-a", "-F", ",".join(f"#{{{f}}}" for f in _FIELDS)])
    except TmuxError:
        return {}  # the server ends with its last window
    rows = (line.split(",") for line in printed.splitlines())
    return {
        names.key(name): Terminal(server, name, pane, window, int(pid), dead != "1", by or None)
        for pane, window, pid, dead, name, by in sorted(rows, key=lambda row: row[4])
        if name
    }
