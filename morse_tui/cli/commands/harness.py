"""The commands that a harness runs: `mcp`, `hook` and `notice`.

`mcp` and `hook` usually take the quick paths in `morse_tui.cli`. They are declared here for the
help, and for `morse mcp --room ROOM`.
"""

import asyncio
from typing import Annotated

import typer

from morse_core.harnesses.adapters import NAMES
from morse_core.harnesses.hooks import command
from morse_core.mcp_server.server import serve
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_tui.cli import MORSE
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As
from morse_tui.cli.output.printing import write


def mcp(context: typer.Context) -> None:
    """Serve an agent's MCP tools over standard input and output."""
    asyncio.run(serve(Invocation(context).room_option))


def hook(
    context: typer.Context,
    harness: Annotated[str, typer.Argument(help=f"One of {', '.join(NAMES)}.")],
    watch: Annotated[
        bool, typer.Option("--watch", help="Wait for mail, then wake the agent.")
    ] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Set by `init`. Do nothing under `join`.")
    ] = False,
    name: As = None,
) -> None:
    """Answer a hook's event, read from standard input.

    `morse join` and `morse init` set this up. It never makes the agent's program fail.
    """
    flags = [flag for flag, given in (("--watch", watch), ("--project", project)) if given]
    room = Invocation(context).room_option
    raise typer.Exit(command.main([harness, *flags], room=room, name=name, morse=MORSE))


def notice(
    context: typer.Context,
    turn_end: Annotated[
        bool, typer.Option("--turn-end", help="At a turn's end. Also mentions open questions.")
    ] = False,
    name: As = None,
) -> None:
    """Print the notice of new mail that an agent is due, if any.

    Run it as a turn starts or ends, from a hook of your own. The mail stays unread.
    """
    call = Invocation(context, name)

    async def announce(room: Room) -> None:
        if agent := call.agent_name():
            turns = room.turns(agent)
            due = await (turns.end() if turn_end else turns.start())
            await procedures.deliver(turns, due, write, shell=room.settings.uses_shell)

    call.run(announce)
