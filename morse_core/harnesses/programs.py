"""Finds a harness's program and its version, and spells the command that runs morse."""

import os
import re
import shlex
import subprocess

from morse_core import lazy
from morse_core.config import environment
from morse_core.config.settings import Settings
from morse_core.harnesses.info import Version

_VERSION_PATIENCE_SECONDS = 20


def which(program: str, settings: Settings) -> str | None:
    found = lazy.shutil.which(program, path=settings.environ.get("PATH", os.defpath))
    return found and os.path.abspath(found)


def version(program: str, settings: Settings) -> Version | None:
    try:
        printed = subprocess.run(
            [program, "--version"],
            env=environment.for_program(settings.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_PATIENCE_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", printed)
    return tuple(map(int, found.groups())) if found else None


def portable_morse(morse: list[str], settings: Settings) -> list[str]:
    """Returns the command to put in files that may be committed: plain `morse`, if on the PATH."""
    return ["morse"] if which("morse", settings) else morse


def shell_line(*words: str) -> str:
    """Quotes a command for a hook's shell.

    Some harnesses expand `$NAME` before the shell does, so an empty quote follows each `$`.
    """
    return shlex.join(words).replace("$", "$''")
