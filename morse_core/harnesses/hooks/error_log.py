"""A log of the errors that hooks hide from their harness, for `morse doctor` to show."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core.config.settings import Settings, make_private_folder
from morse_core.errors import MorseError
from morse_core.text import one_line

RECENT_SECONDS = 24 * 3600
_MOST_BYTES = 64 * 1024


class HookError(NamedTuple):
    at: float
    command: str
    cause: str


def log_file(settings: Settings) -> Path:
    return settings.home / "hook-errors.log"


def record(settings: Settings, command: str, cause: str) -> None:
    """Adds an error to the log. A failure to write is ignored, as a hook has nobody to tell."""
    with suppress(OSError, MorseError):
        path = log_file(settings)
        make_private_folder(path.parent)
        is_full = path.exists() and path.stat().st_size > _MOST_BYTES
        with open(path, "w" if is_full else "a", encoding="utf-8", opener=_open_privately) as log:
            log.write(f"{int(time.time())}\t{one_line(command)}\t{one_line(cause, 500)}\n")


def recent(settings: Settings) -> list[HookError]:
    path = log_file(settings)
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    rows = (line.split("\t") for line in text.splitlines())
    errors = (HookError(int(r[0]), *r[1:]) for r in rows if len(r) == 3 and r[0].isdecimal())
    return [error for error in errors if time.time() - error.at < RECENT_SECONDS]


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
