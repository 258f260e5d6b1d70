"""The `morse` command's entry points, and the one place that keeps `hook` and `mcp` quick.

A harness waits for `morse hook` at every turn, and keeps `morse mcp` in memory for a whole session.
Both therefore bypass Typer, and this module imports each path's code only once the path is chosen.
Every other command goes through `app`.
"""

import gc
import io
import os
import sys
from typing import NamedTuple, NoReturn

from morse_core.system import garbage

MORSE = [sys.executable, "-P", "-m", "morse_tui.cli"]
"""The command that runs this installation, whatever the PATH and the current folder hold."""

ERROR = 3
"""The exit code of every error, since `ask` uses 1 and 2 for its outcomes."""
INTERRUPTED_BY_USER = 130


class CommandLine(NamedTuple):
    """A command line, with the options that may stand before the command set apart."""

    words: list[str]
    """The command and its own arguments."""
    room: str | None
    """The value of `--room`, wherever it stood. Empty if the option had no value."""
    name: str | None
    """The value of an `--as` that stood before the command, or anywhere in a hook's line."""

    @property
    def is_hook(self) -> bool:
        return self.words[:1] == ["hook"] and "--help" not in self.words


def main() -> NoReturn:
    """Sets the process up, runs its command line, and exits."""
    _use_utf8()
    garbage.begin_start_up()
    words = sys.argv[1:]
    if _split(words).is_hook and "--watch" not in words:
        # The store is closed and nothing is buffered, so the harness need not wait for a clean-up.
        os._exit(run(words))
    code = run(words)
    _discard_unwritable_output()
    gc.freeze()  # spares the exiting interpreter a last collection of every imported object
    sys.exit(code)


def run(words: list[str]) -> int:
    """Runs a command line, given without `morse`, in this process. Returns its exit code."""
    line = _split(words)
    try:
        if line.is_hook:
            from morse_core.harnesses.hooks import command  # noqa: PLC0415 - only this path's code

            return command.main(line.words[1:], room=line.room, name=line.name, morse=MORSE)
        from morse_tui.cli.errors import reporting_errors  # noqa: PLC0415 - likewise

        if words == ["mcp"]:
            import asyncio  # noqa: PLC0415 - likewise

            from morse_core.mcp_server.server import serve  # noqa: PLC0415 - likewise

            return reporting_errors(lambda: asyncio.run(serve()))
        from morse_tui.cli import app  # noqa: PLC0415 - likewise

        return reporting_errors(lambda: app.run(line))
    except KeyboardInterrupt:
        return INTERRUPTED_BY_USER


def _split(given: list[str]) -> CommandLine:
    """Takes `--room` and `--as` out. Importing a parser would cost a hook more than its work."""
    words: list[str] = []
    values: dict[str, str] = {}
    rest = iter(given)
    for word in rest:
        option, has_value, value = word.partition("=")
        # After any other command, `--as` is one of its options, or the value of one.
        if option == "--room" or (option == "--as" and words[:1] in ([], ["hook"])):
            values[option] = value if has_value else next(rest, "")
        else:
            words += [word, *rest] if word == "--" else [word]
    return CommandLine(words, values.get("--room"), values.get("--as"))


def _use_utf8() -> None:
    if sys.getfilesystemencoding() == "ascii":  # names, paths and arguments would all be mangled
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _discard_unwritable_output() -> None:
    """Points a broken stream at /dev/null, or Python's own last flush would exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream and not stream.closed:
                stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
