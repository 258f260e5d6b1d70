"""`morse stop`, `resume`, `retire` and `dismiss`. The core allows them only to a person."""

from typing import Annotated

import typer

from morse_core import names
from morse_core.api import shapes
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, To, Toon, body_of
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block


def stop(
    context: typer.Context,
    to: To,
    note: Annotated[str | None, typer.Option(help="Why. The agent is shown this.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Stop agents until you resume them.

    A tool call that is running finishes, and the next one is refused. To redirect an agent without
    stopping it, use `morse send --now`.

    $ morse stop all --note 'Wrong branch'
    """
    call = Invocation(context, as_, json, toon)
    agents = call.run(
        lambda room: call.operations(room).operator.stop(names.listed(to), note), to_the_end=True
    )
    blocks: list[Block] = [
        ["Asked ", *display.names(agents), " to stop. A tool call that is running will finish."],
        display.note("`morse roster` shows who has obeyed, and `morse resume` lifts the stop."),
    ]
    call.output.result({"agents": agents}, blocks)


def resume(
    context: typer.Context,
    to: To,
    text: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="What to tell them, or - for standard input."),
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Let agents carry on after a stop or an error.

    Each is woken, with your text if you give any.
    """
    call, body = Invocation(context, as_, json, toon), body_of(text) if text else None
    agents, sent = call.run(
        lambda room: call.operations(room).operator.resume(names.listed(to), body), to_the_end=True
    )
    nobody: Block = ["Nobody was stopped, or had hit an error."]
    said: Block = ["Resumed ", *display.names(agents), "."] if agents else nobody
    call.output.result(
        {"agents": agents} | (shapes.sent(sent) if sent else {}),
        [said, *(display.sent(sent) if sent else ())],
    )


def retire(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="An agent that is offline.")],
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Take an offline agent off the roster.

    Its history and its mail stay.
    """
    call = Invocation(context, as_, json, toon)
    name = call.run(lambda room: call.operations(room).operator.retire(name), to_the_end=True)
    call.output.result(
        {"retired": name},
        [["Retired ", display.name(name), ". Its history and mail stay, and it can join again."]],
    )


def dismiss(
    context: typer.Context,
    need: Annotated[str, typer.Argument(metavar="ID", help="As `morse status` shows it.")],
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Clear something that needs you, without acting on it.

    A problem comes back if its facts change. A question is answered with a line that says that you
    dismissed it. Add --room for one in another room.
    """
    call = Invocation(context, as_, json, toon)
    call.run(lambda room: call.operations(room).operator.dismiss(need), to_the_end=True)
    call.output.result({"dismissed": need}, [[f"Dismissed {need}."]])
