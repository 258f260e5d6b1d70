"""`morse watch` and `demo`, which open the dashboard.

Each imports its application only when it runs, because `morse --help` and shell completion load
every command's module, and Textual and the MCP SDK take seconds to import.
"""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

import typer

from morse_core import InputError, service
from morse_tui.cli import ERROR, MORSE
from morse_tui.cli.invocation import Invocation

if TYPE_CHECKING:
    from morse_tui.dashboard.app import Dashboard

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # drawing one frame makes thousands of short-lived objects


def watch(context: typer.Context) -> None:
    """Open the dashboard. Plain `morse` does the same.

    Press ? there for the keys. The agents keep running when you close it.
    """
    _require_terminal("Use `morse log -f` or `morse status` instead.")
    from morse_tui.dashboard.app import Dashboard  # noqa: PLC0415 - see the module's docstring

    room = service.connect(
        environ=Invocation(context).settings.environ,
        on_upgrade=lambda done, total: app.show_upgrade(done, total),
    )
    app: Dashboard = Dashboard(room, morse=MORSE)
    _run_dashboard(nullcontext(app))


def demo() -> None:
    """Try the dashboard on six scripted agents.

    They work in a throwaway room, and answer when you write to them. No model is called.
    """
    _require_terminal("Run `morse demo` in one.")
    from morse_tui.demo.app import demo_dashboard  # noqa: PLC0415 - see the module's docstring

    _run_dashboard(demo_dashboard())


def _require_terminal(remedy: str) -> None:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        raise InputError(f"The dashboard needs a terminal. {remedy}")
    if (kind := os.environ.get("TERM", "").lower()) in ("dumb", "unknown"):
        raise InputError(
            f"The dashboard needs a terminal that can move its cursor, and TERM is {kind}. {remedy}"
        )


def _run_dashboard(opening: AbstractAsyncContextManager["Dashboard"]) -> None:
    async def run() -> int | None:
        async with opening as app:
            # Left to their defaults, these would leave the terminal raw and the person online.
            for name in _ENDING_SIGNALS if sys.platform != "win32" else ():
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), app.exit)
            await app.run_async()
            return app.return_code

    with _fewer_collections():
        if asyncio.run(run()):
            raise typer.Exit(ERROR)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Makes garbage collections rare and short during the block, since each stalls a frame."""
    thresholds = gc.get_threshold()
    gc.freeze()  # what was imported lives for ever, and need not be examined again
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
