"""Every operation that a front end may ask of a room.

`interfaces` declares the operations, and `procedures` and `alerts` build on them. `direct`
implements them on a store that the process opens itself, and `remote` over a connection to a
server. Front ends import neither: they call `connect`.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from morse_core.config.location import Location, locate
from morse_core.config.settings import Settings, full_path, is_url, store_at
from morse_core.errors import InputError
from morse_core.service import credentials
from morse_core.service.interfaces import Room
from morse_core.system.clock import Clock, system_clock


def connect(
    room: str | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    folder: Path | None = None,
    url: str | None = None,
    token: str | None = None,
    environ: Mapping[str, str] | None = None,
    clock: Clock = system_clock,
    on_upgrade: Callable[[int, int], None] | None = None,
) -> Room:
    """Returns the room that the arguments, or else the environment, name. It opens nothing yet.

    If neither names a room, it is the room of `folder`, which is by default the current folder.
    While a store is being upgraded, `on_upgrade` is told how many messages are done, and of how
    many.
    """
    settings = Settings(environ)
    location = locate(settings.room if room is None else room, folder)
    if path and (url or token):
        raise InputError("A room is in a file or behind a server. Give a path or a url, not both.")
    # Only the side that is used is imported: each would add much to the other's start-up.
    if login := None if path else credentials.find(settings, url, token, folder):
        from morse_core.service.remote.room import RemoteRoom  # noqa: PLC0415

        return RemoteRoom(settings, location, login)
    from morse_core.service.direct.room import DirectRoom  # noqa: PLC0415

    store = store_at(os.fspath(path)) if path else settings.store
    if not isinstance(store, Path):
        if settings.agent:
            raise _agents_need_tokens()
        location = Location(location.name)  # a folder of this machine means nothing to the others
    return DirectRoom.at(settings, location, store, clock, on_upgrade)


def variables_for(room: Room) -> dict[str, str]:
    """Returns the variables that lead another process to the same room. None holds a token."""
    if room.url is None:
        if is_url(room.settings.get("MORSE_DB") or ""):
            raise _agents_need_tokens()
        return {"MORSE_DB": str(room.path)}
    trusted = room.settings.get("MORSE_CA_FILE")
    return {"MORSE_URL": room.url} | ({"MORSE_CA_FILE": str(full_path(trusted))} if trusted else {})


def migrate(url: str, on_progress: Callable[[str, int, int], None]) -> dict[str, int]:
    """Copies the local store into an empty PostgreSQL database. Returns each table's rows."""
    from morse_core.service.direct import copying  # noqa: PLC0415 - see `connect`

    return copying.copy_to_postgres(Settings().store, url, on_progress)


def _agents_need_tokens() -> InputError:
    return InputError(
        "MORSE_DB names a PostgreSQL database, which agents reach only through `morse serve`. "
        "Unset it here, and run `morse login URL` or set MORSE_URL and MORSE_TOKEN."
    )
