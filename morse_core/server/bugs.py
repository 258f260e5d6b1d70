"""Logs the server's own bugs by their frames. An exception's text may quote a body or a token."""

import logging
import traceback

from morse_core.errors import MorseError

log = logging.getLogger("morse")


def log_bug(what: str, error: BaseException) -> MorseError:
    """Logs where an unexpected error was raised, and returns the error to give the client."""
    log.error("%s failed with %s", what, _frames(error))
    return MorseError(
        f"The server failed with {type(error).__name__}. That is a bug in morse, and the server's "
        "log shows where."
    )


def keep_text_out_of_logs() -> None:
    """Makes uvicorn and the MCP SDK log an exception's frames alone.

    Call it after uvicorn has set up its logging.
    """
    # The SDK has no handler of its own, so its records reach the handler of last resort.
    for handler in filter(None, (*logging.getLogger("uvicorn").handlers, logging.lastResort)):
        handler.addFilter(_frames_only)


def _frames_only(record: logging.LogRecord) -> bool:
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args = "A request failed with %s", (_frames(error),)
        record.exc_info = record.exc_text = None
    return True


def _frames(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
