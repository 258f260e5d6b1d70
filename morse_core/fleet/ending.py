"""Ends agents that run in tmux windows, and if asked clears their worktrees away."""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from morse_core import names
from morse_core.errors import InputError, NameTakenError, NotFoundError
from morse_core.fleet import file, terminals, windows, worktrees
from morse_core.fleet.terminals import Terminal
from morse_core.fleet.tmux import Server
from morse_core.service.interfaces import Room
from morse_core.work.project import Project

_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.1


async def end(
    room: Room,
    wanted: Sequence[str],
    warn: Callable[[list[str]], None],
    *,
    keep_windows: bool = False,
) -> list[str]:
    """Ends the wanted agents, or all if none is named, and returns the names of those ended.

    `warn` is first given the names of the agents that are in the middle of a turn.
    """
    server = await Server.required(room)
    with windows.lock(server):
        roster = await room.queries.roster()
        present = terminals.listed(server)
        if wanted:
            keys = await _keys_to_end(room, wanted, present)
            present = {key: terminal for key, terminal in present.items() if key in keys}
        running = [terminal for terminal in present.values() if terminal.is_running]
        busy = {names.key(a.name) for a in roster if a.presence == "busy" and a.problem != "error"}
        warn([terminal.name for terminal in running if names.key(terminal.name) in busy])
        await _terminate(room, running)
        for terminal in () if keep_windows else present.values():
            windows.close(terminal)
        await _sign_off(room, running)
    return [terminal.name for terminal in running]


async def clean(room: Room, wanted: Sequence[str]) -> worktrees.Cleaned:
    """Removes the worktrees of the wanted agents, or of all, that have ended and hold no work."""
    server = await Server.required(room)
    with windows.lock(server):
        present = terminals.listed(server)
        online = {names.key(agent.name) for agent in await room.queries.roster() if agent.online}
        chosen = [*await _keys_to_end(room, wanted, present), *wanted] if wanted else None

        def why_in_use(name: str) -> str | None:
            key = names.key(name)
            if windows.is_starting(server, name):
                return "it is starting"
            if key in present and present[key].is_running:
                return "it is running"
            return "it is online, from outside tmux" if key in online else None

        return await worktrees.clean(Project(room), chosen, why_in_use)


async def _terminate(room: Room, running: list[Terminal]) -> None:
    """Sends SIGTERM to each terminal's processes, and SIGKILL to any that do not end in time."""
    for terminal in running:
        windows.signal_group(terminal, signal.SIGTERM)
    left, give_up_at = running, time.monotonic() + _PATIENCE_SECONDS
    while left and time.monotonic() < give_up_at:
        await asyncio.sleep(_POLL_SECONDS)
        groups = _live_groups()
        left = [t for t in left if t.pid in groups or await _is_name_held(room, t.name)]
    for terminal in left:
        windows.signal_group(terminal, signal.SIGKILL)


async def _keys_to_end(room: Room, wanted: Sequence[str], present: dict[str, Terminal]) -> set[str]:
    """Returns the name keys of the wanted agents. A fleet table's name means all its copies."""
    fleet = None
    with suppress(InputError):  # a broken file must not keep anyone from ending an agent
        fleet = file.read(file.find_root(), room.settings)
    known = [*present, *(names.key(agent.name) for agent in await room.queries.roster())]
    keys = set()
    for name in wanted:
        key = names.key(name)
        in_file = [names.key(entry.name) for entry in fleet.named(name)] if fleet else []
        if key in present:
            keys.add(key)
        elif not in_file and key not in known:
            raise NotFoundError(f"There is no agent {file.unknown(name, sorted({*known}))}")
        elif await _is_name_held(room, name):
            raise InputError(f"{name} runs in a terminal of its own. End it there.")
        keys.update(in_file)
    return keys


async def _sign_off(room: Room, ended: list[Terminal]) -> None:
    """Records that each agent has left on purpose.

    An agent cannot always say so itself: its harness may have ended first, or it has no MCP server.
    """
    for terminal in ended:
        await room.turns(terminal.name).quit()


def _live_groups() -> set[int]:
    """Returns the ids of the process groups that still have a running process."""
    groups = set()
    for process in psutil.process_iter(["status"]):
        if process.info["status"] != psutil.STATUS_ZOMBIE:
            with suppress(OSError):
                groups.add(os.getpgid(process.pid))
    return groups


async def _is_name_held(room: Room, name: str) -> bool:
    """Returns whether a session still holds the name.

    An MCP server may outlive its harness by a moment, and the next `up` would find the name taken.
    """
    try:
        await room.check_name(name, None, make_room=False)
    except NameTakenError:
        return True
    return False
