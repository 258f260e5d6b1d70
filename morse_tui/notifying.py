"""Notifies a person who is looking elsewhere, through the terminal and through $MORSE_NOTIFY."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from morse_core.api import shapes
from morse_core.config import environment
from morse_core.config.settings import Settings
from morse_core.service.alerts import Alert
from morse_core.text import one_line

COMMAND_SECONDS = 10.0
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"
_TEXT_CHARS = 240


def terminal_codes(alert: Alert, environ: Mapping[str, str]) -> str:
    """Returns the escape code that makes this kind of terminal show a desktop notification."""
    title = one_line(f"morse: {alert.items[0].room}")
    text = one_line(alert.text, _TEXT_CHARS)
    # tmux replaces TERM, but the variables that a terminal sets for itself are inherited.
    term = environ.get("TERM", "")
    if "kitty" in term or environ.get("KITTY_WINDOW_ID"):
        code = f"\x1b]99;;{title}: {text}\x1b\\"
    elif term.startswith(("foot", "rxvt")) or environ.keys() & {"VTE_VERSION", "KONSOLE_VERSION"}:
        fields = ";".join(field.replace(";", ",") for field in (title, text))
        code = f"\x1b]777;notify;{fields}\a"
    else:  # the title comes first, since some terminals take a leading number as a command
        code = f"\x1b]9;{title}: {text}\a"
    if environ.get("TMUX"):
        return "\x1bPtmux;" + code.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return code


def title_code(room: str, needs: int) -> str:
    """Returns the escape code that titles the window with the room and its count of needs."""
    count = f"({needs:,}) " if needs else ""
    return f"\x1b]2;{count}morse: {one_line(room)}\a"


def shape(alert: Alert) -> shapes.Shape:
    """Returns an alert as `morse alerts --json` prints it and $MORSE_NOTIFY reads it."""
    items = [
        {"kind": item.kind, "room": item.room, "text": item.text}
        | shapes.said(thread_id=item.thread_id)
        for item in alert.items
    ]
    return {"text": alert.text, "needs": alert.needs, "items": items}


async def run_command(settings: Settings, alert: Alert) -> str | None:
    """Runs $MORSE_NOTIFY in a shell, with the alert on its input. Returns any failure's cause."""
    command = settings.get("MORSE_NOTIFY")
    if command is None:
        return None
    try:
        # In a session of its own, the command cannot draw on the terminal, and is easy to kill.
        process = await asyncio.create_subprocess_shell(
            command,
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env=environment.for_notify_command(settings.environ),
            start_new_session=True,
        )
    except OSError as error:
        return f"MORSE_NOTIFY could not be started ({error.strerror})."
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            await process.communicate(f"{shapes.encode(shape(alert), 'json')}\n".encode())
    except TimeoutError:
        return f"MORSE_NOTIFY was ended after {COMMAND_SECONDS:g} s. Have it return sooner."
    finally:
        if process.returncode is None:
            await _kill_with_children(process)
    if process.returncode:
        return f"MORSE_NOTIFY exited with {process.returncode}. Run it in a shell to see why."
    return None


async def _kill_with_children(process: asyncio.subprocess.Process) -> None:
    with suppress(OSError):  # it has just ended
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    await process.wait()
