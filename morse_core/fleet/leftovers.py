"""Deletes the files that this machine keeps for agents that are no longer in the room."""

import shutil
from collections.abc import Sequence

from morse_core import names
from morse_core.fleet import locks, windows
from morse_core.fleet.tmux import Server
from morse_core.harnesses.hooks import ownership
from morse_core.harnesses.launching import joining
from morse_core.service.interfaces import Room


async def remove(room: Room, removed: Sequence[str]) -> None:
    """Deletes the launch files of each agent that is off the roster and is not running.

    `removed` names the agents that have just left the roster. Any others are found by the name in
    their folders, which only `morse join` has written, and only since 0.3.
    """
    settings, room_name, server = room.settings, await room.name(), await Server.of(room)
    staying = {names.key(agent.name) for agent in await room.queries.roster()}
    staying |= {*windows.running(server)} if server else set()
    for name in {*removed, *joining.launched_names(settings)}:
        folder = ownership.agent_folder(settings, room.path, room_name, name)
        if names.key(name) in staying or not folder.is_dir() or joining.is_running(folder):
            continue
        shutil.rmtree(folder, ignore_errors=True)  # links to the person's files are not followed
        if server and not locks.is_starting(server, name):
            for kind in ("report", "process", "detached"):
                server.agent_file(name, kind).unlink(missing_ok=True)
