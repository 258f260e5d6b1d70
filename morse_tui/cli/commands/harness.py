"""Notices at a turn's start or end, for a harness's hooks and for scripts."""

from typing import Annotated

import typer

from morse_core.harnesses.adapters import NAMES
from morse_core.harnesses.hooks import command
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_tui.cli import MORSE
from morse_tui.cli.invocation import As, agent_named, run
from morse_tui.cli.output.printing import write


def hook(
    harness: Annotated[str, typer.Argument(metavar="|".join(NAMES))],
    watch: Annotated[bool, typer.Option("--watch", help="Wait for mail, then wake it.")] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Wired by `init`: do nothing under `join`.")
    ] = False,
    name: As = None,
) -> None:
    """Answer a harness's hook event, read from standard input. Never fails the harness."""
    flags = [flag for flag, given in (("--watch", watch), ("--project", project)) if given]
    raise typer.Exit(command.main([harness, *flags], room=None, name=name, morse=MORSE))


def notice(
    turn_end: Annotated[
        bool, typer.Option("--turn-end", help="A turn ends: also mention unanswered asks.")
    ] = False,
    name: As = None,
) -> None:
    """Print the notice that is due as a turn starts, or nothing. The mail stays unread."""

    async def announce(room: Room) -> None:
        if agent := agent_named(name):
            turns = room.turns(agent)
            due = await (turns.end() if turn_end else turns.start())
            await procedures.deliver(turns, due, write, shell=room.settings.uses_shell)

    run(announce)
