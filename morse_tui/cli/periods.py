"""Reads lengths of time, such as `30d`, and moments, such as `14:30`."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated

import typer

from morse_core.errors import InputError
from morse_core.text import one_line

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="From this time on: 2h, 3d, 14:30 or '2026-03-01 14:30'."),
]


def age(text: str) -> float:
    """Returns the seconds in an age such as `30d`."""
    if (seconds := _duration(text)) is None:
        raise InputError(f"Cannot read the age '{one_line(text, 40)}'. Write it as 30d, 12h or 2w.")
    return seconds


def seconds_since(text: str | None, now: datetime | None = None) -> float | None:
    """Returns how many seconds ago a `--since` was. A moment is local unless it names its zone."""
    if text is None:
        return None
    if (seconds := _duration(text)) is not None:
        return seconds
    now, shown = now or datetime.now(), one_line(text, 40)
    try:
        seconds = now.timestamp() - _moment(text.strip().upper(), now).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"Cannot read --since '{shown}'. Write it as 2h, 3d, 14:30 or 2026-03-01."
        ) from None
    if seconds < 0:
        raise InputError(f"--since '{shown}' is in the future. Give a moment that has passed.")
    return seconds


def _duration(text: str) -> float | None:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower())
    return float(found[1]) * _SECONDS[found[2]] if found else None


def _moment(text: str, now: datetime) -> datetime:
    """Parses a date or a time. A time alone means the last time that the clock showed it."""
    if not re.match("[0-9]{1,2}:", text):
        return datetime.fromisoformat(text)
    today = datetime.combine(now, time.fromisoformat(text if text[2:3] == ":" else f"0{text}"))
    return today if today.timestamp() <= now.timestamp() else today - timedelta(days=1)
