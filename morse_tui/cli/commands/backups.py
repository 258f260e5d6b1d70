"""`morse backup` and `restore`, which copy the whole store and put a copy back."""

from typing import Annotated

import typer

from morse_core.text import count_of
from morse_tui.cli.commands.upkeep import Force, confirm
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import Json, Toon
from morse_tui.cli.output.blocks import Block


def backup(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Copy every room to a new file. This is safe while agents run."""
    call = Invocation(context, json=json, toon=toon)
    count = call.run(lambda room: room.maintenance.back_up(file), to_the_end=True)
    call.output.result(
        {"messages": count}, [[f"Backed up {count_of(count, 'message')} to {file}."]]
    )


def restore(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Made by `morse backup`.")],
    force: Force = False,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Replace every room with a backup.

    It asks first, and keeps the store that it replaces beside the new one.
    """
    call = Invocation(context, json=json, toon=toon)
    if not force:
        confirm(f"replace every room in {call.settings.store} with those in {file}")
    count, replaced = call.run(lambda room: room.maintenance.restore(file), to_the_end=True)
    blocks: list[Block] = [[f"Restored {count_of(count, 'message')} from {file}."]]
    blocks.append(["Tokens, revocations and stops stay as they were before the restore."])
    if replaced:
        blocks.append([f"The store that it replaced is kept as {replaced}."])
    call.output.result({"messages": count, "replaced": replaced}, blocks)
