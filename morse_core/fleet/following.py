"""Follows agents whose windows have opened, until each joins, fails or stops making progress."""

import asyncio
import time
from pathlib import Path
from typing import Literal, NamedTuple

from morse_core import names
from morse_core.errors import MorseError
from morse_core.fleet import terminals
from morse_core.fleet.terminals import Terminal
from morse_core.fleet.tmux import Server
from morse_core.harnesses.launching import joining
from morse_core.service.interfaces import Room

BLANK = "It printed nothing."

_PATIENCE_SECONDS = 60
# A screen that is unchanged after this long is taken for a harness that is asking a question.
_BETWEEN_LOOKS_SECONDS = 10
_POLL_SECONDS = 0.2
_LAST_LINES = 12


class Arrival(NamedTuple):
    """How a launch went. A slow agent is still `starting`."""

    state: Literal["starting", "started", "failed"]
    terminal: Terminal | None
    report: joining.Report | None
    """`None` if its `morse join` did not get as far as the harness."""
    output: str | None = None


class Follower:
    """Follows any number of agents, with one reading of the roster and of tmux for them all."""

    def __init__(self, room: Room, server: Server) -> None:
        self._room, self._server, self._reading = room, server, asyncio.Lock()
        self._read_at = 0.0
        self._online: set[str] = set()
        self._present: dict[str, Terminal] = {}

    async def arrival(self, name: str) -> Arrival:
        key, screen = names.key(name), None
        began = looked_at = time.monotonic()
        while True:
            await self._read_again()
            terminal = self._present.get(key)
            report = joining.read_report(report_path(self._server, name))
            if terminal is None or not terminal.is_running:
                return Arrival("failed", terminal, report, _last_output(terminal) or BLANK)
            if report and key in self._online:
                return Arrival("started", terminal, report)
            is_late = time.monotonic() - began > _PATIENCE_SECONDS
            if is_late or time.monotonic() - looked_at > _BETWEEN_LOOKS_SECONDS:
                before, screen, looked_at = screen, _last_output(terminal), time.monotonic()
                if is_late or (screen == before and _is_from_a_harness(screen)):
                    return Arrival("starting", terminal, report, screen or BLANK)

    async def _read_again(self) -> None:
        """Returns once the roster and the windows have been read since this call began."""
        asked_at = time.monotonic()
        async with self._reading:
            if self._read_at <= asked_at:
                await asyncio.sleep(_POLL_SECONDS)
                self._online = await online_keys(self._room)
                self._present = terminals.listed(self._server)
                self._read_at = time.monotonic()


async def online_keys(room: Room) -> set[str]:
    return {names.key(agent.name) for agent in await room.queries.roster() if agent.online}


async def has_joined(room: Room, name: str) -> bool:
    return names.key(name) in await online_keys(room)


def report_path(server: Server, name: str) -> Path:
    """Returns the file in which the agent's `morse join` says how the launch began."""
    return server.agent_file(name, "report")


def _is_from_a_harness(output: str) -> bool:
    """Returns whether a screen shows more than the lines that `morse join` prints first."""
    return any(not line.startswith("morse: ") for line in output.splitlines())


def _last_output(terminal: Terminal | None) -> str:
    try:
        lines = terminal.screen(scrollback=_LAST_LINES).splitlines() if terminal else []
    except MorseError:
        lines = []
    # A harness draws its rules as wide as its own window, and they would wrap in the person's.
    return "\n".join([line for line in lines if line.strip(" ─")][-_LAST_LINES:])
