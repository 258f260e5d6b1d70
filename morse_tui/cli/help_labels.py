"""Tidies the help of each command before Typer prints it."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


class Command(TyperCommand):
    """A command whose usage line reads `morse send TO TEXT`, where Typer's has `{TO} {TEXT}...`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(label_of, _arguments(self))]


def tidy(command: TyperCommand | TyperGroup, context: typer.Context) -> None:
    """Tidies the help of `command`, and that of every command under it."""
    for option in command.get_params(context):
        if isinstance(option, TyperOption):
            option.metavar = value_of(option)
    summary, *details = paragraphs(command.help or "")
    arguments = _arguments(command)
    command.help = "\n\n".join(filter(None, [summary, _argument_list(arguments), *details]))
    for argument in arguments:
        argument.hidden = True  # Typer's own list of them always shows a Python type
    for inner in getattr(command, "commands", {}).values():
        tidy(inner, context)


def paragraphs(docstring: str) -> list[str]:
    """Returns each paragraph as one line, to be wrapped. An example keeps its lines."""
    return [one if is_example(one) else one.replace("\n", " ") for one in docstring.split("\n\n")]


def is_example(paragraph: str) -> bool:
    return paragraph.startswith("$ ")


def value_of(option: TyperOption) -> str:
    """Returns the name of an option's value, such as `ROLE`, where Typer would show its type."""
    return "" if option.is_flag else option.metavar or option.opts[0].removeprefix("--").upper()


def label_of(argument: TyperArgument) -> str:
    """Returns an argument's name as the help shows it, in brackets if it is optional."""
    name = (argument.name or "").upper() + ("..." if argument.nargs == -1 else "")
    return argument.metavar or (name if argument.required else f"[{name}]")


def _arguments(command: TyperCommand | TyperGroup) -> list[TyperArgument]:
    return [one for one in command.params if isinstance(one, TyperArgument)]


def _argument_list(arguments: list[TyperArgument]) -> str:
    helps = {label_of(one): one.help or "" for one in arguments}
    width = max(map(len, helps), default=0)
    return "\n".join(f"{label:{width}}  {text}".rstrip() for label, text in helps.items())
