"""How the room stands, and setting one's own status."""

from collections.abc import Iterator
from typing import Annotated

import typer

from morse_core.mcp_server import shapes
from morse_core.text import count_of
from morse_core.values import Overview
from morse_tui.cli import display
from morse_tui.cli.common import As, Json, Toon, run, run_look, speaker
from morse_tui.cli.output import Block, Output

status = typer.Typer()


@status.callback(invoke_without_command=True)
def show(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Show who is working, what is stalled, and whether the room has converged."""
    context.obj = (as_, json, toon)
    if context.invoked_subcommand:
        return
    output = Output(json, toon)
    overview = run_look(as_, lambda room: room.queries.overview())
    shape = {
        "room": overview.room,
        "converged": overview.converged,
        "still_working": [agent.name for agent in overview.agents if agent.still_working],
        "agents": [shapes.agent(agent) for agent in overview.agents],
        "stalls": [
            {"kind": stall.kind, "agents": list(stall.agents), "text": stall.text}
            | shapes.said(thread_id=stall.thread_id)
            for stall in overview.stalls
        ],
    }
    output.result(shape, _blocks(overview))


@status.command("set")
def set_status(
    context: typer.Context,
    state: Annotated[str, typer.Argument(metavar="STATE", help="idle, working, blocked or done.")],
    note: Annotated[str | None, typer.Option(help="What on, or why.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Set your status."""
    as_before, json_before, toon_before = context.obj
    output = Output(json or json_before, toon or toon_before)
    others = run(lambda room: speaker(room, as_ or as_before).set_status(state, note))
    shape = shapes.status(state, others)
    working = ", ".join(shape["still_working"]) or "nobody"
    output.result(
        shape, [["You are ", display.word(shape["status"]), f". Still working: {working}."]]
    )


def _blocks(overview: Overview) -> Iterator[Block]:
    agents = [agent for agent in overview.agents if not agent.is_operator]
    done = sum(agent.status == "done" for agent in agents)
    if agents:
        progress = f"{done} of {count_of(len(agents), 'agent')} done"
        yield [
            (overview.room, "bold"),
            ": ",
            ("converged", "green") if overview.converged else progress,
        ]
    yield display.roster(overview.agents, overview.room)
    for stall in overview.stalls:
        yield [("! ", "bold yellow"), stall.text]
