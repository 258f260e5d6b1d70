"""Reports errors and warnings on standard error."""

import sys
from collections.abc import Callable
from contextlib import suppress

from morse_core.errors import MorseError
from morse_core.text import visible
from morse_tui.cli import ERROR


def reporting_errors(command: Callable[[], int | None]) -> int:
    """Runs `command` and returns its exit code. An expected error is printed as one line."""
    try:
        return command() or 0
    except MorseError as error:
        # A closed pipe, as in `morse log | head`, is a failure that needs no message.
        return ERROR if isinstance(error.__cause__, BrokenPipeError) else complain(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        return complain(f"{error.strerror or error}{where}.")


def complain(cause: str) -> int:
    """Prints `cause` on standard error, if that can be written. Returns an error's exit code."""
    if sys.stderr:
        with suppress(OSError):
            print(f"morse: {visible(cause)}", file=sys.stderr, flush=True)
    return ERROR
