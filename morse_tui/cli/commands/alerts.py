"""Telling the person what needs them, with no dashboard open."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from morse_core.errors import MorseError, StoreError
from morse_core.service.alerts import Alert, Alerts
from morse_core.service.interfaces import Operator, Room
from morse_core.types.overview import Overview
from morse_tui import notifying
from morse_tui.cli.invocation import As, Json, Toon, operations_for, run
from morse_tui.cli.errors import complain
from morse_tui.cli.hangup import ending_with_the_terminal
from morse_tui.cli.output import display
from morse_tui.cli.output.printing import Output, is_terminal, show, write

# Stalls come with the clock alone, so an unchanged store is looked at too, at its next poll.
_STALE_SECONDS = 2.5
# Under a flood, this is how often it looks.
_REST_SECONDS = 0.5


def alerts(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Keep watch over every room: print a line and notify when something needs you."""
    output = Output(json, toon)
    _to_terminal(notifying.SAVE_TITLE)
    try:
        run(lambda room: _keep_watch(room, operations_for(room, as_).operator, output))
    finally:
        with suppress(MorseError):  # the terminal has gone
            _to_terminal(notifying.RESTORE_TITLE)


async def _keep_watch(room: Room, operator: Operator, output: Output) -> None:
    title = None
    commands: set[asyncio.Task[None]] = set()
    async with ending_with_the_terminal(), aclosing(_looks(room, operator)) as looks:
        async for overview, alert in looks:
            is_first = title is None
            if title != (latest := notifying.title_code(overview.room, len(overview.needs))):
                _to_terminal(title := latest)
            if is_first and output.is_for_a_person:
                show([display.note("Watching every room for what needs you. Ctrl-C ends this.")])
            if alert:
                _print(alert, output)
                _to_terminal(notifying.terminal_codes(alert, room.settings.environ) + "\a")
                commands.add(task := asyncio.create_task(_run_command(room, alert)))
                task.add_done_callback(commands.discard)


async def _looks(
    room: Room, operator: Operator
) -> AsyncGenerator[tuple[Overview, Alert | None], None]:
    """A store that fails at the start is an error. One that fails later may well come back."""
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


def _print(alert: Alert, output: Output) -> None:
    at = display.when(time.time())
    output.result(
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
