"""What commands share: their options, the room, and who is speaking."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from morse_core import Member, limits, names, service
from morse_core.config import repository
from morse_core.config.settings import Settings
from morse_core.errors import InputError, StoreError
from morse_core.types.agents import Profile
from morse_tui.cli import event_loop
from morse_tui.cli.errors import complain
from morse_tui.cli.output.printing import Output
from morse_tui.cli.output.progress import Stages

if TYPE_CHECKING:
    from morse_core.service.interfaces import MemberOperations, Room

As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Speak as this agent, unless MORSE_AGENT is set."),
]
To = Annotated[
    str,
    typer.Argument(
        metavar="TO", help="Names (a,b), a pattern ('web*'), role:NAME, skill:TAG or all."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Toon = Annotated[bool, typer.Option("--toon", help="Print the result as TOON.")]

T = TypeVar("T")


def run(work: Callable[["Room"], Awaitable[T]], *, to_the_end: bool = False) -> T:
    """Runs `work` on the open room. SIGTERM ends it as tidily as Ctrl-C does.

    With `to_the_end`, a signal only hurries it, so that the caller learns whether it filed.
    """

    async def opened() -> T:
        async with service.connect(on_upgrade=stages.upgrading) as room:
            task = asyncio.current_task()

            def stop(number: int) -> None:
                signals.append(number)
                room.prepare_to_exit(0.7)
                if task and not to_the_end:
                    task.cancel()

            for number in (signal.SIGINT, signal.SIGTERM):
                with suppress(NotImplementedError):  # on Windows
                    asyncio.get_running_loop().add_signal_handler(number, stop, number)
            await room.sign_in()
            if room.url and room.settings.agent:  # its token fixes the name, as the variable does
                os.environ["MORSE_AGENT"] = room.settings.agent
            return await work(room)

    signals: list[int] = []
    try:
        with Stages() as stages:
            return event_loop.run(opened())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signals[0]) from None


def speaker(room: "Room", name: str | None, output: Output, *, joining: bool = False) -> Member:
    """$MORSE_AGENT, else `--as`, else the operator. `output` is told if it is an agent."""
    voice = operations_for(room, name)
    me = Member(voice, room.settings)

    def joined_as_new() -> str | None:
        """A name that was stated on purpose is only worth a word if it is close to another."""
        said = voice.standing.joined_as_new
        is_on_purpose = joining or room.settings.agent
        return None if is_on_purpose and not voice.standing.resembles else said

    output.agent = None if room.settings.is_operator(me.name) else me
    output.joined_as_new = joined_as_new
    return me


def operations_for(room: "Room", name: str | None) -> "MemberOperations":
    agent = agent_named(name)
    return room.act_as(agent, typed=agent is None and _is_at_a_persons_terminal())


async def record_worktree(room: "Room", me: Member) -> None:
    """For an agent that uses only commands. One with a server may work in another folder."""
    with suppress(StoreError):  # the command's own work is done, and must be reported
        if not (room.settings.is_operator(me.name) or await room.turns(me.name).is_held()):
            await room.act_as(me.name).register(repository.with_worktree(Profile()))


def _is_at_a_persons_terminal() -> bool:
    """A harness may run its model's commands on a terminal too."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    from morse_core.harnesses.adapters import is_inside_harness

    return not is_inside_harness(Settings().environ)


def agent_named(name: str | None) -> str | None:
    """The agent that a command speaks as, or `None` for the person."""
    fixed = Settings().agent
    if fixed and name and names.key(name) != names.key(fixed):
        complain(f"MORSE_AGENT fixes your name as {fixed}, so '{name}' was ignored.")
    return fixed or name


def run_look(output: Output, name: str | None, work: Callable[["Room"], Awaitable[T]]) -> T:
    """As `run`, for a command that only looks. By an agent, that still shows that it is active."""

    async def after_refreshing(room: "Room") -> T:
        if agent := agent_named(name):
            await room.act_as(speaker(room, agent, output).name).refresh()
        return await work(room)

    return run(after_refreshing)


def body_of(words: list[str]) -> str:
    if words != ["-"]:
        return " ".join(words)
    if sys.stdin is None:
        raise InputError("There is no standard input to read. Give the text as arguments.")
    data = sys.stdin.buffer.read(limits.BODY_BYTES + 4)
    if len(data) > limits.BODY_BYTES + 3:  # the three bytes of a BOM do not count
        raise limits.oversized_body()
    return data.decode("utf-8-sig", errors="surrogateescape")
