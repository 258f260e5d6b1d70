"""The `morse` command. Start-up is most of a command's time, so each imports only what it needs."""

import gc
import io
import os
import sys
from typing import NoReturn

MORSE = [sys.executable, "-P", "-m", "morse_tui.cli"]
"""The command that runs this installation, whatever the PATH and the current folder hold."""

ERROR = 3
"""Every error's exit code, since `ask` uses 1 and 2 for its outcomes."""
INTERRUPTED_BY_USER = 130


def main() -> NoReturn:
    if sys.getfilesystemencoding() == "ascii":  # names, paths and arguments would all be mangled
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.disable()  # importing makes no garbage; whatever runs for long turns this on again
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        code = _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        code = INTERRUPTED_BY_USER
    gc.freeze()  # spares the interpreter a last walk over every imported object
    sys.exit(code)


def _dispatch(words: list[str]) -> int:
    from morse_core.errors import MorseError
    from morse_tui.cli import command_line

    line = command_line.read(words)
    if line.words[:1] == ["hook"] and "--help" not in words:
        from morse_core.harnesses.hooks import command

        code = command.main(line.words[1:], room=line.room, name=line.name, morse=MORSE)
        if "--watch" not in words:
            os._exit(code)  # the harness is waiting, the store is closed, and nothing is buffered
        return code
    try:
        if words == ["mcp"]:  # Typer would stay in a server's memory for the rest of its life
            from morse_tui.cli.commands.mcp import mcp

            mcp()
            return 0
        from morse_tui.cli import app

        return app.run(line)
    except MorseError as error:
        # As in `morse log | head`: a failure, but not one to talk about.
        return ERROR if isinstance(error.__cause__, BrokenPipeError) else complain(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        return complain(f"{error.strerror or error}{where}.")


def complain(cause: str) -> int:
    from morse_core.text import visible

    if sys.stderr:
        try:
            print(f"morse: {visible(cause)}", file=sys.stderr, flush=True)
        except OSError:
            silence(sys.stderr.fileno())
    return ERROR


def silence(descriptor: int) -> None:
    """Python flushes once more as it exits, and would turn a failure there into exit code 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
