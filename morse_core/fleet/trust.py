"""Records which fleet files the person has agreed to run. The record is outside any repository."""

import hashlib
import os
from pathlib import Path

from morse_core.config.settings import Settings, make_private_folder
from morse_core.fleet.file import Fleet


def is_granted(fleet: Fleet, settings: Settings) -> bool:
    record = _record_path(fleet, settings)
    return record.exists() and record.read_bytes() == fleet.digest.encode()


def grant(fleet: Fleet, settings: Settings) -> None:
    record = _record_path(fleet, settings)
    make_private_folder(record.parent)
    record.touch(mode=0o600)
    with record.open("r+b") as file:  # not emptied first, since another `up` may be reading it
        file.write(fleet.digest.encode())


def _record_path(fleet: Fleet, settings: Settings) -> Path:
    return settings.home / "fleets/trusted" / hashlib.sha256(os.fsencode(fleet.path)).hexdigest()
