"""The terminal of an agent that `morse up` or `join --detach` started. Morse never types in it."""

import asyncio
from typing import NamedTuple

from morse_core import names
from morse_core.fleet.tmux import SESSION, Server, TmuxError, chained
from morse_core.service.interfaces import Room
from morse_core.text import visible

LEAVE_KEY = "F12"
"""Leaves an agent's terminal. It needs no prefix, which an outer tmux would take for itself."""

_FIELDS = ("pane_id", "window_id", "pane_pid", "pane_dead", "@morse_agent", "@morse_starter")


class Terminal(NamedTuple):
    server: Server
    name: str
    pane: str
    window: str
    pid: int
    is_running: bool
    """The window outlives its program, so that the last output can be read."""
    starter: str | None
    """Who ran `join --detach`. `None` for an agent of the fleet file."""

    def screen(self, *, scrollback: int = 0) -> str:
        """As plain text. Raises `MorseError` if the window has been closed."""
        shown = self.server.run(["capture-pane", "-pJ", "-S", str(-scrollback), "-t", self.pane])
        return visible("\n".join(line.rstrip() for line in shown.splitlines()).strip("\n"))

    def attach_command(self) -> list[str]:
        """Run it on the person's terminal. It ends when they leave.

        In a window of the room's own server it only switches windows, and ends at once.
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
    """`None` if the agent has no window on this machine."""
    server = await Server.of(room)
    return (await asyncio.to_thread(listed, server)).get(names.key(name)) if server else None


def listed(server: Server) -> dict[str, Terminal]:
    """By the key of the agent's name. A pane that a person opened is left out."""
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
