"""`morse roles`: which role files `join` would find."""

from collections.abc import Iterator
from typing import Annotated

import typer

from morse_core.config.settings import Settings
from morse_core.harnesses.roles import finder
from morse_core.text import one_line
from morse_tui.cli.commands.join import NoPlugins
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import Json, Toon
from morse_tui.cli.output.blocks import Block, Table
from morse_tui.cli.output.printing import show

roles = typer.Typer()


@roles.callback(invoke_without_command=True)
def list_roles(
    context: typer.Context, no_plugins: NoPlugins = False, json: Json = False, toon: Toon = False
) -> None:
    """List the role files, which tell an agent what its job is.

    It also says where it looked, and what it skipped.
    """
    if context.invoked_subcommand:
        return
    listing = finder.list_roles(Settings(), plugins=not no_plugins)
    found = [
        {
            "name": role.name,
            "role": role.profile.role or "",
            "description": role.profile.description or "",
            "skills": list(role.profile.skills or ()),
            "path": str(role.path),
        }
        for role in listing.roles
    ]
    shape = {
        "roles": found,
        "looked_in": [str(path) for path in listing.looked_in],
        "skipped": [{"path": str(path), "why": why} for path, why in listing.skipped],
    }
    Invocation(context, json=json, toon=toon).output.result(shape, _blocks(listing))


@roles.command()
def new(name: Annotated[str, typer.Argument(help="The name of the agent that plays it.")]) -> None:
    """Write a role file in this project, for you to fill in."""
    path = finder.create(name, Settings())
    show([[f"Wrote {path}. Fill it in, then run: ", (f"morse join {path.stem}", "bold")]])


def _blocks(listing: finder.RoleListing) -> Iterator[Block]:
    rows = [
        [
            role.name,
            one_line(role.profile.description or role.profile.role or "", 60),
            f"{role.path}",
        ]
        for role in listing.roles
    ]
    if rows:
        yield Table(["role", "description", "file"], rows)
    else:
        yield ["No roles were found. Start one with `morse roles new NAME`."]
    yield [""]
    yield [("Looked in, nearest first:", "bold")]
    for path in listing.looked_in:
        yield [f"  {path}", ("" if path.is_dir() else " (no such folder)", "dim")]
    if listing.skipped:
        yield [""]
        yield [("Skipped:", "bold")]
    for path, why in listing.skipped:
        yield [f"  {path}: ", (why, "yellow")]
