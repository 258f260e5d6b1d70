"""The fleet file's `setup` and `check`: reading them, the person's approval, and running them.

They run the agents' code with no sandbox, so only a person's command ever starts them.
"""

import asyncio
import json
import os
import subprocess
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import lazy
from morse_core.config import environment
from morse_core.config.location import FLEET_FILE
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.service import credentials
from morse_core.text import one_line, plain_output

_LAST_LINES = 25
_LINE_CHARS = 300
_READ_BYTES = 4096
"""A read is small, so that a flood of output cannot hold up the event loop."""
_PIPE_BYTES = 1 << 20
# The subshell ends the command's process group when its input closes with no line, as it does if
# morse is killed. So no command runs on in a folder that the next morse is about to reuse.
# It ignores SIGTERM, which many scripts send to their whole group as they exit.
_SUPERVISED = (
    "exec 3<&0 </dev/null; trap '' TERM; (read _ <&3 || kill -KILL 0) >/dev/null 2>&1 & "
    'trap - TERM; exec /bin/sh -c "$1" 3<&-'
)


class Commands(NamedTuple):
    """The shell commands of a fleet file."""

    setup: str | None = None
    check: str | None = None

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "Commands":
        """Returns the commands in a fleet file's top table. A blank command counts as none."""
        given = {key.lower(): value for key, value in table.items()}
        for key in cls._fields:
            if not isinstance(given.get(key, ""), str) or "\0" in given.get(key, ""):
                raise InputError(f"{key} must be a shell command in quotes.")
        return cls(*(given.get(key, "").strip() or None for key in cls._fields))


class UnapprovedError(InputError):
    """The commands differ from those that the person last agreed to."""

    def __init__(self, root: Path, approved: Commands, current: Commands) -> None:
        self.root, self.approved, self.current = root, approved, current
        super().__init__(
            f"In {root / FLEET_FILE}, {' and '.join(self.differences)}. "
            "To go on with that, add --yes."
        )

    @property
    def differences(self) -> list[str]:
        """What is new, changed or gone, in words that are safe to print."""
        return [
            f"{key} is {'now ' if was else ''}`{one_line(now)}`" if now else f"{key} is gone"
            for key, was, now in zip(Commands._fields, self.approved, self.current, strict=True)
            if was != now
        ]


class Ending(NamedTuple):
    """How a command ended."""

    code: int
    """Its exit code, or as in a shell, 128 plus the signal that ended it."""
    last_lines: str
    """The end of its output, which is safe to print."""


def read(root: Path) -> Commands:
    """Returns the commands of the main checkout's fleet file."""
    path = root / FLEET_FILE
    try:
        return Commands.of(lazy.tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return Commands()
    except (ValueError, InputError) as error:
        raise InputError(f"Cannot use {path}: {str(error).rstrip('.')}. Fix it first.") from None


def read_approved(root: Path, settings: Settings) -> Commands:
    """Returns the commands, or raises `UnapprovedError` unless the person has agreed to them."""
    current, approved = read(root), Commands()
    with suppress(OSError, ValueError, TypeError):
        approved = Commands(*json.loads(_record(root, settings).read_bytes()))
    if current != approved:
        raise UnapprovedError(root, approved, current)
    return current


def approve(root: Path, commands: Commands, settings: Settings) -> None:
    """Records the person's approval, outside any repository."""
    credentials.write_secret(_record(root, settings), json.dumps(commands))


async def run(
    command: str,
    folder: Path,
    settings: Settings,
    on_line: Callable[[str], None],
    *,
    may_linger: bool = False,
) -> Ending:
    """Runs a shell command, and gives `on_line` each line of its output, made safe to print.

    Cancelling ends the command. What it left in the background ends with it, unless it
    `may_linger`.
    """
    process = subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISED, "sh", command],
        cwd=folder,
        env=environment.for_program(settings.environ) | {"PWD": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    assert process.stdin
    assert process.stdout
    with process, _Lines(process.stdout.fileno(), on_line) as lines, process.stdin as supervisor:
        # It waits for the exit and not for the output's end, which a lingering child would hold.
        code = await asyncio.to_thread(process.wait)
        if may_linger:
            with suppress(BrokenPipeError):
                supervisor.write(b"\n")
    return Ending(code if code >= 0 else 128 - code, "\n".join(lines.last))


class _Lines:
    """Reads a pipe on the event loop, and passes on each line."""

    def __init__(self, descriptor: int, on_line: Callable[[str], None]) -> None:
        self._descriptor, self._on_line, self._rest = descriptor, on_line, b""
        self.last: deque[str] = deque(maxlen=_LAST_LINES)

    def __enter__(self) -> "_Lines":
        os.set_blocking(self._descriptor, False)
        asyncio.get_running_loop().add_reader(self._descriptor, self._read)
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        asyncio.get_running_loop().remove_reader(self._descriptor)
        if error_type is None:
            self._read(_PIPE_BYTES)  # only once, since a lingering child may write for ever
            self._pass_on([self._rest])

    def _read(self, most: int = _READ_BYTES) -> None:
        with suppress(BlockingIOError):
            if not (data := os.read(self._descriptor, most)):
                asyncio.get_running_loop().remove_reader(self._descriptor)
            *whole, rest = (self._rest + data).replace(b"\r", b"\n").split(b"\n")
            self._rest = rest[:_READ_BYTES]
            self._pass_on(whole)

    def _pass_on(self, lines: list[bytes]) -> None:
        for line in lines:
            if text := one_line(plain_output(line.decode(errors="replace")).rstrip(), _LINE_CHARS):
                self.last.append(text)
                self._on_line(text)


def _record(root: Path, settings: Settings) -> Path:
    return settings.home / "fleets/approved" / credentials.digest(os.path.realpath(root))
