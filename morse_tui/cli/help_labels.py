"""Makes the help name each value, as in `--role ROLE`, where Typer would show a Python type."""

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


def label_values(command: TyperCommand | TyperGroup, context: typer.Context) -> None:
    """Labels the options and arguments of `command`, and those of every command under it."""
    parameters = command.get_params(context)
    for option in parameters:
        if isinstance(option, TyperOption) and option.metavar is None:
            option.metavar = "" if option.is_flag else option.opts[0].removeprefix("--").upper()
    if arguments := [one for one in parameters if isinstance(one, TyperArgument)]:
        _describe_arguments(command, arguments)
    for inner in getattr(command, "commands", {}).values():
        label_values(inner, context)


def _describe_arguments(command: TyperCommand | TyperGroup, arguments: list[TyperArgument]) -> None:
    """Lists the arguments under the command's summary, as Typer's panel always shows a type."""
    helps = {one.metavar or one.name: one.help or "" for one in arguments}
    width = max(map(len, helps))
    lines = [f"{label:{width}}  {text}".rstrip() for label, text in helps.items()]
    command.help = "\n".join([command.help or "", "", *lines])
    for argument in arguments:
        argument.hidden = True  # the usage line still shows it
