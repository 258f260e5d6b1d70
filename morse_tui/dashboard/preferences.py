"""Saves and loads the choice of dark or light theme."""

from contextlib import suppress
from pathlib import Path

from morse_tui.dashboard.themes import DARK, LIGHT

_FILE = "theme"


def theme(home: Path) -> str:
    with suppress(OSError):
        if (home / _FILE).read_bytes().strip() == b"light":
            return LIGHT.theme.name
    return DARK.theme.name


def remember_theme(home: Path, *, dark: bool) -> None:
    """If `home` cannot be written, the theme still changes but is not saved."""
    with suppress(OSError):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / _FILE).touch(0o600)
        (home / _FILE).write_text("dark\n" if dark else "light\n")
