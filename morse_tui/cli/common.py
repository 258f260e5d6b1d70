"""What commands share: their options, the mailbox, and who is speaking."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, TypeVar

import typer

from morse_core import Mailbox, Member, limits, names
from morse_core.errors import InputError, MorseError
from morse_core.harnesses import sandbox
from morse_tui.cli import complain

As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Speak as this agent, unless MORSE_AGENT is set."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Toon = Annotated[bool, typer.Option("--toon", help="Print the result as TOON.")]

T = TypeVar("T")


def mailbox() -> Mailbox:
    return Mailbox()


def run(work: Callable[[Mailbox], Awaitable[T]]) -> T:
    """Runs `work` on an open mailbox. SIGTERM ends it as tidily as Ctrl-C does."""

    async def opened() -> T:
        async with mailbox() as box:
            task = asyncio.current_task()

            def stop(number: int) -> None:
                signals.append(number)
                box.database.hurry(0.7)
                if task:
                    task.cancel()

            for number in (signal.SIGINT, signal.SIGTERM):
                with suppress(NotImplementedError):  # on Windows
                    asyncio.get_running_loop().add_signal_handler(number, stop, number)
            return await work(box)

    signals: list[int] = []
    try:
        return sandbox.run(opened())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signals[0]) from None


def speaker(box: Mailbox, name: str | None) -> Member:
    """$MORSE_AGENT, else `--as`, else the operator."""
    fixed = box.settings.agent
    if fixed and name and names.key(name) != names.key(fixed):
        complain(f"MORSE_AGENT fixes your name as {fixed}, so '{name}' was ignored.")
    return box.acting_as(fixed or name)


async def show_life(box: Mailbox, name: str | None) -> None:
    """A look by an agent is a sign of life. A look by the person is not even a join."""
    if name or box.settings.agent:
        with suppress(MorseError):  # a store that cannot be written may still be read
            await speaker(box, name).seat.check_in()


def body_of(words: list[str]) -> str:
    if words != ["-"]:
        return " ".join(words)
    if sys.stdin is None:
        raise InputError("There is no standard input to read. Give the text as arguments.")
    data = sys.stdin.buffer.read(limits.BODY_BYTES + 4)
    if len(data) > limits.BODY_BYTES + 3:  # the three bytes of a BOM do not count
        raise limits.oversized_body()
    return data.decode("utf-8-sig", errors="surrogateescape")
