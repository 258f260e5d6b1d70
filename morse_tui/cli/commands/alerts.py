"""`morse alerts`, which tells the person what needs them while no dashboard is open."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import typer

from morse_core.errors import MorseError, StoreError
from morse_core.service.alerts import Alert, Alerts
from morse_core.service.interfaces import Operator, Room
from morse_core.types.overview import Overview
from morse_tui import notifying
from morse_tui.cli.errors import complain
from morse_tui.cli.hangup import ending_with_the_terminal
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.printing import is_terminal, show, write

# Time alone can make a stall, so even an unchanged store is read again once this has passed.
_STALE_SECONDS = 2.5
# The pause after each reading, which bounds the work during a flood of mail.
_REST_SECONDS = 0.5


def alerts(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Notify you whenever something needs you, until Ctrl-C.

    It prints a line for each thing that needs you in any room, and for your mail in this one. At a
    terminal it also rings the bell and sends a desktop notification. If MORSE_NOTIFY holds a shell
    command, that runs for each alert.
    """
    call = Invocation(context, as_, json, toon)
    _to_terminal(notifying.SAVE_TITLE)
    try:
        call.run(lambda room: _keep_watch(room, call.operations(room).operator, call))
    finally:
        with suppress(MorseError):  # the terminal has gone
            _to_terminal(notifying.RESTORE_TITLE)


async def _keep_watch(room: Room, operator: Operator, call: Invocation) -> None:
    title = None
    commands: set[asyncio.Task[None]] = set()
    async with (
        ending_with_the_terminal(),
        aclosing(_overviews_and_alerts(room, operator)) as updates,
    ):
        async for overview, alert in updates:
            is_first = title is None
            if title != (latest := notifying.title_code(overview.room, len(overview.needs))):
                _to_terminal(title := latest)
            if is_first and call.output.is_for_a_person:
                show([display.note("Watching every room for what needs you. Ctrl-C ends this.")])
            if alert:
                _print(alert, call)
                _to_terminal(notifying.terminal_codes(alert, room.settings.environ) + "\a")
                commands.add(task := asyncio.create_task(_run_command(room, alert)))
                task.add_done_callback(commands.discard)


async def _overviews_and_alerts(
    room: Room, operator: Operator
) -> AsyncGenerator[tuple[Overview, Alert | None], None]:
    """Yields the overview as it changes, with any alert that is due.

    A failure of the first reading is raised. A later one is only reported, as the store may return.
    """
    source = Alerts(room.queries, operator, tell_existing=True)
    seen, stale_at, failure = None, 0.0, None
    async with aclosing(room.changes()) as changes:
        async for _ in changes:
            try:
                revision = await room.queries.revision()
                if revision == seen and time.monotonic() < stale_at:
                    continue
                stale_at = time.monotonic() + _STALE_SECONDS
                overview = await room.queries.overview()
                alert = await source.due(overview)
            except StoreError as error:
                if seen is None:
                    raise
                if failure != (failure := str(error)):
                    complain(failure)
            else:
                seen, failure = revision, None
                yield overview, alert
            await asyncio.sleep(_REST_SECONDS)


def _print(alert: Alert, call: Invocation) -> None:
    at = display.when(time.time())
    call.output.result(
        notifying.shape(alert),
        (
            [
                *((f"{at} ", "dim"), (item.room, "bold"), f"  {item.text}"),
                (f"  thread {item.thread_id}" if item.thread_id else "", "dim"),
            ]
            for item in alert.items
        ),
    )


async def _run_command(room: Room, alert: Alert) -> None:
    if failure := await notifying.run_command(room.settings, alert):
        complain(failure)


def _to_terminal(codes: str) -> None:
    if is_terminal():
        write(codes, end="")
