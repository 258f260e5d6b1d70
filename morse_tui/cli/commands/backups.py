"""Copying the whole store, and putting a copy back."""

from typing import Annotated

import typer

from morse_core.config.settings import Settings
from morse_core.text import count_of
from morse_tui.cli.commands.upkeep import Force, confirm
from morse_tui.cli.invocation import Json, Toon, run
from morse_tui.cli.output.printing import Block, Output


def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Copy every room to a new file. Safe while agents run."""
    output = Output(json, toon)
    count = run(lambda room: room.maintenance.back_up(file), to_the_end=True)
    output.result({"messages": count}, [[f"Backed up {count_of(count, 'message')} to {file}."]])


def restore(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Made by `morse backup`.")],
    force: Force = False,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Replace every room with a backup. The replaced store is kept."""
    output = Output(json, toon)
    if not force:
        confirm(f"replace every room in {Settings().store} with those in {file}")
    count, replaced = run(lambda room: room.maintenance.restore(file), to_the_end=True)
    blocks: list[Block] = [[f"Restored {count_of(count, 'message')} from {file}."]]
    if replaced:
        blocks.append([f"The store that it replaced is kept as {replaced}."])
    output.result({"messages": count, "replaced": replaced}, blocks)
