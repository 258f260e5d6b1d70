"""Runs Codex as an app server and an interface, and ends the two together.

`morse join` becomes this process. Its arguments are the file of a `Commands`, and then the command
of a plain Codex, which it becomes in turn if the app server cannot be used.

The app server is the parent of the hooks and of the MCP server. So the room reads the agent as
having left if the app server is asked to end, and as crashed if it is killed.
"""

import asyncio
import json
import os
import signal
import sys
import tempfile
import termios
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from morse_core.config import environment
from morse_core.config.settings import Settings
from morse_core.harnesses.adapters import codex_client
from morse_core.harnesses.adapters.codex_client import AppServerError
from morse_core.harnesses.adapters.codex_commands import Commands
from morse_core.harnesses.hooks import error_log

_START_SECONDS = 30
_END_SECONDS = 4
_POLL_SECONDS = 0.05
_LONGEST_SOCKET_FOLDER = 80  # macOS allows a socket's path 103 bytes
# The subshell reads the interface's pid. If its input then closes with no further line, as it does
# when this process is killed, it ends the interface and the server's process group.
_GUARDED = (
    "exec 3<&0 </dev/null; "
    '(read pid; read _ || { kill $pid; rm -r -- "$0"; kill -KILL 0; }) <&3 & exec "$@" 3<&-'
)


class _Supervisor:
    def __init__(self, commands: Commands, log: Path) -> None:
        self._commands, self._log = commands, log
        self._interface: Process | None = None
        self._is_ending = False

    async def run(self) -> int:
        """Returns the interface's exit status, or raises `AppServerError` if it never got going."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        places = (str(self._log.parent), tempfile.gettempdir(), "/tmp")
        place = next(p for p in places if len(os.fsencode(p)) <= _LONGEST_SOCKET_FOLDER)
        with tempfile.TemporaryDirectory(prefix="codex-", dir=place) as folder:
            socket = f"{folder}/s"
            server, status = await self._start_server(socket), 128 + signal.SIGTERM
            try:
                await self._until_listening(server, socket)
                if not self._is_ending:
                    with _restoring_terminal():
                        status = await self._run_interface(server, socket)
            finally:
                if status in (0, 128 + signal.SIGTERM, 128 + signal.SIGINT) or self._is_ending:
                    await asyncio.to_thread(_ask_to_end, server.pid)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(server.pid, signal.SIGKILL)
                await server.wait()
        return status

    def _on_signal(self, number: int) -> None:
        # The interface gets a terminal's Ctrl-C itself, and decides what that means.
        if number == signal.SIGTERM or self._interface is None:
            self._is_ending = True
            self._end_interface()

    def _end_interface(self) -> None:
        if self._interface:
            with suppress(ProcessLookupError):
                self._interface.terminate()

    async def _start_server(self, socket: str) -> Process:
        command = [*self._commands.server, "--listen", f"unix://{socket}"]
        self._log.touch(mode=0o600)
        with self._log.open("wb") as log:
            return await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _GUARDED, os.path.dirname(socket), *command),
                env=environment.for_morse(os.environ) | {codex_client.SOCKET_VARIABLE: socket},
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    async def _until_listening(self, server: Process, socket: str) -> None:
        give_up_at = time.monotonic() + _START_SECONDS
        while not self._is_ending:
            with suppress(AppServerError):
                async with codex_client.connect(socket):
                    return
            if server.returncode is not None or time.monotonic() > give_up_at:
                raise AppServerError(f"it did not start (see {self._log})")
            await asyncio.sleep(_POLL_SECONDS)

    async def _run_interface(self, server: Process, socket: str) -> int:
        program, *words = self._commands.interface
        interface = self._interface = await asyncio.create_subprocess_exec(
            program, "--remote", f"unix://{socket}", *words, env=environment.for_morse(os.environ)
        )
        assert server.stdin is not None
        server.stdin.write(f"{interface.pid}\n".encode())
        ends = [asyncio.create_task(process.wait()) for process in (interface, server)]
        if self._is_ending:  # the signal came while the interface was starting
            self._end_interface()
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if interface.returncode is None:
            self._end_interface()
            await interface.wait()
            print(f"morse: Codex's app server has ended. See {self._log}.", file=sys.stderr)
            return 1
        status = interface.returncode
        if status == 1 and not self._is_ending and await _has_no_thread(socket):
            raise AppServerError("Codex would not use it with these arguments")
        return status if status >= 0 else 128 - status


@contextmanager
def _restoring_terminal() -> Iterator[None]:
    """Puts back the terminal's modes, which an interface that is killed leaves raw."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    try:
        yield
    finally:
        if modes:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, modes)


async def _has_no_thread(socket: str) -> bool:
    with suppress(AppServerError):
        async with codex_client.connect(socket) as client:
            return not (await client.call("thread/loaded/list", {}))["data"]
    return False


def _ask_to_end(server_pid: int) -> None:
    """Sends SIGTERM to the app server and all that it runs, and gives them a moment to end.

    The server alone would first wait for a running turn.
    """
    with suppress(psutil.Error):
        server = psutil.Process(server_pid)
        children = server.children(recursive=True)
        for process in (server, *children):
            with suppress(psutil.Error):
                process.terminate()
        give_up_at = time.monotonic() + _END_SECONDS
        while any(map(_is_running, (server, *children))) and time.monotonic() < give_up_at:
            time.sleep(_POLL_SECONDS)


def _is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main(commands_file: str, *plain: str) -> NoReturn:
    path = Path(commands_file)
    try:
        commands = Commands(*json.loads(path.read_bytes()))
        sys.exit(asyncio.run(_Supervisor(commands, path.with_suffix(".log")).run()))
    except (AppServerError, OSError) as error:
        cause = codex_client.fallback_note(error)
    print(f"morse: {cause}", file=sys.stderr, flush=True)
    error_log.record(Settings(), "morse join", cause)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and Codex would inherit that
    os.execve(plain[0], plain, environment.for_morse(os.environ))


if __name__ == "__main__":
    main(*sys.argv[1:])
