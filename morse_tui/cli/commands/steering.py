"""What only a person or their script may do to an agent. The core refuses anyone else."""

from typing import Annotated

import typer

from morse_core import names
from morse_core.api import shapes
from morse_core.service.interfaces import Operator, Room
from morse_tui.cli.invocation import As, Json, To, Toon, body_of, operations_for, run
from morse_tui.cli.output import display
from morse_tui.cli.output.printing import Block, Output


def stop(
    to: To,
    note: Annotated[str | None, typer.Option(help="Why. The agent is shown this.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Stop agents: a running tool call finishes, and the next one is refused."""
    output = Output(json, toon)
    agents = run(lambda room: _operator(room, as_).stop(names.listed(to), note), to_the_end=True)
    blocks: list[Block] = [
        ["Asked ", *display.names(agents), " to stop. A tool call that is running will finish."],
        display.note("`morse roster` shows who has obeyed, and `morse resume` lifts the stop."),
    ]
    output.result({"agents": agents}, blocks)


def resume(
    to: To,
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="What to tell them, or - for standard input."),
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Lift a stop, and wake the agents with a message."""
    output, body = Output(json, toon), body_of(text) if text else None
    agents, sent = run(
        lambda room: _operator(room, as_).resume(names.listed(to), body), to_the_end=True
    )
    said: Block = ["Resumed ", *display.names(agents), "."] if agents else ["Nobody was stopped."]
    output.result(
        {"agents": agents} | (shapes.sent(sent) if sent else {}),
        [said, *(display.sent(sent) if sent else ())],
    )


def retire(
    name: Annotated[str, typer.Argument(help="An agent that is offline.")],
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Take an offline agent off the roster. Its history and mail stay."""
    output = Output(json, toon)
    name = run(lambda room: _operator(room, as_).retire(name), to_the_end=True)
    output.result(
        {"retired": name},
        [["Retired ", display.name(name), ". Its history and mail stay, and it can join again."]],
    )


def dismiss(
    need: Annotated[str, typer.Argument(metavar="ID", help="As `morse status` shows it.")],
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Dismiss a question, or a stall until its facts change. Add --room for another room's."""
    output = Output(json, toon)
    run(lambda room: _operator(room, as_).dismiss(need), to_the_end=True)
    output.result({"dismissed": need}, [[f"Dismissed {need}."]])


def _operator(room: Room, name: str | None) -> Operator:
    return operations_for(room, name).operator
