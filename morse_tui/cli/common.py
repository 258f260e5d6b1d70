"""What commands share: their options, the mailbox, and who is speaking."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, TypeVar

import typer

from morse_core import Mailbox, Member, limits, names
from morse_core.errors import InputError
from morse_core.mailbox import station_of
from morse_core.settings import Settings
from morse_tui.cli import complain, event_loop

As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Speak as this agent, unless MORSE_AGENT is set."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Toon = Annotated[bool, typer.Option("--toon", help="Print the result as TOON.")]

T = TypeVar("T")


def run(work: Callable[[Mailbox], Awaitable[T]], *, to_the_end: bool = False) -> T:
    """Runs `work` on an open mailbox. SIGTERM ends it as tidily as Ctrl-C does.

    With `to_the_end`, a signal only hurries it, so that the caller learns whether it filed.
    """

    async def opened() -> T:
        async with Mailbox() as box:
            task = asyncio.current_task()

            def stop(number: int) -> None:
                signals.append(number)
                station_of(box).database.hurry(0.7)
                if task and not to_the_end:
                    task.cancel()

            for number in (signal.SIGINT, signal.SIGTERM):
                with suppress(NotImplementedError):  # on Windows
                    asyncio.get_running_loop().add_signal_handler(number, stop, number)
            return await work(box)

    signals: list[int] = []
    try:
        return event_loop.run(opened())
    except asyncio.CancelledError:
        sys.exit(128 + signals[0])


def speaker(box: Mailbox, name: str | None) -> Member:
    """$MORSE_AGENT, else `--as`, else the operator."""
    return box.acting_as(_agent(name))


def _agent(name: str | None) -> str | None:
    fixed = Settings().agent
    if fixed and name and names.key(name) != names.key(fixed):
        complain(f"MORSE_AGENT fixes your name as {fixed}, so '{name}' was ignored.")
    return fixed or name


def run_look(name: str | None, work: Callable[[Mailbox], Awaitable[T]]) -> T:
    """As `run`, for a command that only looks. By an agent, that is still a sign of life."""

    async def after_showing_life(box: Mailbox) -> T:
        if agent := _agent(name):
            await station_of(box).show_life(agent)
        return await work(box)

    return run(after_showing_life)


def next_command(me: Member, words: str) -> str:
    """A command to suggest. Without the same options it would act as the person, or elsewhere."""
    settings = Settings()
    if not (settings.agent or settings.is_operator(me.name)):
        words += f" --as {me.name}"
    if any(word.partition("=")[0] == "--room" for word in sys.argv):
        words += f" --room {settings.room}"
    return f"morse {words}"


def body_of(words: list[str]) -> str:
    if words != ["-"]:
        return " ".join(words)
    if sys.stdin is None:
        raise InputError("There is no standard input to read. Give the text as arguments.")
    data = sys.stdin.buffer.read(limits.BODY_BYTES + 4)
    if len(data) > limits.BODY_BYTES + 3:  # the three bytes of a BOM do not count
        raise limits.oversized_body()
    return data.decode("utf-8-sig", errors="surrogateescape")
