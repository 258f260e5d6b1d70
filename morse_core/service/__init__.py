"""Every operation that a front end may ask of a room.

`interfaces` states them, and `procedures` builds on those. Front ends import nothing else from
here: `local` is their implementation on a store that the process opens itself.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from morse_core.clock import Clock, system_clock
from morse_core.location import locate
from morse_core.settings import Settings, full_path

if TYPE_CHECKING:
    from morse_core.service.interfaces import Room


def connect(
    room: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    folder: Path | None = None,
    environ: Mapping[str, str] | None = None,
    clock: Clock = system_clock,
) -> "Room":
    """The room that the arguments, or else the environment, name. Nothing is opened yet.

    If neither names one, it is the room of `folder`, which is by default the current one.
    """
    from morse_core.service.local.room import LocalRoom

    settings = Settings(environ)
    location = locate(settings.room if room is None else room, folder)
    return LocalRoom(
        settings, location, full_path(os.fspath(path)) if path else settings.store, clock
    )
