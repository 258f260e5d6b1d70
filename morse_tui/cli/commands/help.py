"""`morse help`, which lists every command, or explains one."""

from typing import Annotated

import typer

from morse_tui.cli import CommandLine, app, help_pages
from morse_tui.cli.output.printing import show


def help(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[COMMAND]", help="Such as land, or task add. Default: list all."),
    ] = None,
) -> None:
    """List every command, or explain one."""
    if command:
        raise typer.Exit(app.run(CommandLine([*command, "--help"], room=None, name=None)))
    show(help_pages.every_command(app.group_of()))
