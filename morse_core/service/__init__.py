"""Every operation that a front end may ask of a room.

`interfaces` states them, and `procedures` builds on those. Front ends import nothing else from
here: `local` is their implementation on a store that the process opens itself, and `remote` is
theirs over a connection to a server.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from morse_core.clock import Clock, system_clock
from morse_core.errors import InputError
from morse_core.location import locate
from morse_core.service import credentials
from morse_core.settings import Settings, full_path

if TYPE_CHECKING:
    from morse_core.service.interfaces import Room


def connect(
    room: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    folder: Path | None = None,
    url: str | None = None,
    token: str | None = None,
    environ: Mapping[str, str] | None = None,
    clock: Clock = system_clock,
) -> "Room":
    """The room that the arguments, or else the environment, name. Nothing is opened yet.

    If neither names one, it is the room of `folder`, which is by default the current one.
    """
    settings = Settings(environ)
    location = locate(settings.room if room is None else room, folder)
    if path and (url or token):
        raise InputError("A room is in a file or behind a server. Give a path or a url, not both.")
    if login := None if path else credentials.find(settings, url, token, folder):
        from morse_core.service.remote.room import RemoteRoom

        return RemoteRoom(settings, location, login)
    from morse_core.service.local.room import LocalRoom

    return LocalRoom.at(
        settings, location, full_path(os.fspath(path)) if path else settings.store, clock
    )


def variables_for(room: "Room") -> dict[str, str]:
    """What leads another process to the same store or server. It holds no token."""
    if room.url is None:
        return {"MORSE_DB": str(room.path)}
    trusted = room.settings.get("MORSE_CA_FILE")
    return {"MORSE_URL": room.url} | ({"MORSE_CA_FILE": str(full_path(trusted))} if trusted else {})
