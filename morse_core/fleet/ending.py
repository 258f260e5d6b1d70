"""Ends agents that run in tmux windows, and if asked clears their worktrees away."""

import asyncio
import signal
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from morse_core import names
from morse_core.errors import InputError, NameTakenError, NotFoundError
from morse_core.fleet import families, file, following, locks, terminals, windows, worktrees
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
    async with locks.on_windows(server):
        roster = await room.queries.roster()
        present = terminals.listed(server)
        running = _running(server, present)
        if wanted:
            keys = await _keys_to_end(room, wanted, {*present, *running})
            present = {key: terminal for key, terminal in present.items() if key in keys}
            running = {key: program for key, program in running.items() if key in keys}
        pids = dict(sorted(running.values()))
        busy = {names.key(a.name) for a in roster if a.presence == "busy" and a.problem != "error"}
        warn([name for name in pids if names.key(name) in busy])
        await _terminate(room, pids)
        for terminal in () if keep_windows else present.values():
            windows.close(terminal)
        await _sign_off(room, pids)
    return [*pids]


async def left_online(room: Room) -> list[str]:
    """Returns the names of the agents that are online, which after `end` are out of its reach."""
    return [a.name for a in await room.queries.roster() if a.online and not a.is_operator]


async def clean(room: Room, wanted: Sequence[str]) -> worktrees.Cleaned:
    """Removes the worktrees of the wanted agents, or of all, that have ended and hold no work."""
    server = await Server.required(room)
    async with locks.on_windows(server):
        present = terminals.listed(server)
        running = _running(server, present)
        online = await following.online_keys(room)
        chosen = (
            [*await _keys_to_end(room, wanted, {*present, *running}), *wanted] if wanted else None
        )

        def why_in_use(name: str) -> str | None:
            key = names.key(name)
            if locks.is_starting(server, name):
                return "it is starting"
            if key in running:
                return "it is running"
            return "it is online, from outside tmux" if key in online else None

        return await worktrees.clean(Project(room), chosen, why_in_use)


def _running(server: Server, present: dict[str, Terminal]) -> dict[str, tuple[str, int]]:
    """Returns the name and process id of each running agent by name key, with or without tmux."""
    recorded = {key: (one.label, one.pid) for key, one in windows.running(server).items()}
    return recorded | {key: (one.name, one.pid) for key, one in present.items() if one.is_running}


async def _terminate(room: Room, pids: dict[str, int]) -> None:
    """Sends SIGTERM to each agent's processes, and SIGKILL to any that do not end in time."""
    left = {name: families.Family(pid) for name, pid in pids.items()}
    families.update(left.values())
    for family in left.values():
        family.send_signal(signal.SIGTERM)
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while left and time.monotonic() < give_up_at:
        await asyncio.sleep(_POLL_SECONDS)
        families.update(left.values())
        left = {n: one for n, one in left.items() if one.members or await _is_name_held(room, n)}
    for family in left.values():
        family.send_signal(signal.SIGKILL)


async def _keys_to_end(room: Room, wanted: Sequence[str], present: Collection[str]) -> set[str]:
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
            raise InputError(
                f"{name} runs in a terminal of its own, or on another machine. End it there."
            )
        keys.update(in_file)
    return keys


async def _sign_off(room: Room, ended: Iterable[str]) -> None:
    """Records that each agent has left on purpose.

    An agent cannot always say so itself: its harness may have ended first, or it has no MCP server.
    """
    for name in ended:
        await room.turns(name).quit()


async def _is_name_held(room: Room, name: str) -> bool:
    """Returns whether a session still holds the name.

    An MCP server may outlive its harness by a moment, and the next `up` would find the name taken.
    """
    try:
        await room.check_name(name, None, make_room=False)
    except NameTakenError:
        return True
    return False
