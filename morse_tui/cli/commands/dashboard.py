"""The commands that open the dashboard. Textual is imported only once one of them runs."""

import asyncio
import gc
import os
import signal
import sys
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

import typer

from morse_core import InputError, service
from morse_tui.cli import ERROR

if TYPE_CHECKING:
    from morse_tui.dashboard.app import Dashboard

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # one frame makes thousands, and keeps few


def watch() -> None:
    """Open the dashboard: watch the room, and speak in it. Press ? there for the keys."""
    _need_terminal("Use `morse log -f` or `morse status` instead.")
    from morse_tui.dashboard.app import Dashboard

    room = service.connect(on_upgrade=lambda done, total: app.show_upgrade(done, total))
    app: Dashboard = Dashboard(room)
    _show(nullcontext(app))


def demo() -> None:
    """Watch six scripted agents at work, in a throwaway store. Write to them and they answer."""
    _need_terminal("Run `morse demo` in one.")
    from morse_tui.demo.app import demo_dashboard

    _show(demo_dashboard())


def _need_terminal(remedy: str) -> None:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        raise InputError(f"The dashboard needs a terminal. {remedy}")
    if (kind := os.environ.get("TERM", "").lower()) in ("dumb", "unknown"):
        raise InputError(
            f"The dashboard needs a terminal that can move its cursor, and TERM is {kind}. {remedy}"
        )


def _show(opening: AbstractAsyncContextManager["Dashboard"]) -> None:
    async def run() -> int | None:
        async with opening as app:
            # Left to their defaults, these would leave the terminal raw and the person online.
            for name in _ENDING_SIGNALS if sys.platform != "win32" else ():
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), app.exit)
            await app.run_async()
            return app.return_code

    gc.freeze()  # what was imported lives for ever, and walking it again would stall a frame
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if asyncio.run(run()):
        raise typer.Exit(ERROR)
