"""Builds the Typer application from the table of commands, and runs a command line in it.

Only the module of the command that is asked for is loaded, so `morse send` pays for no other.
"""

import importlib
from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from morse_core import __version__, names
from morse_core.errors import InputError
from morse_tui.cli import INTERRUPTED_BY_USER, CommandLine, help_labels, help_pages
from morse_tui.cli.catalog import COMMANDS
from morse_tui.cli.errors import complain
from morse_tui.cli.output.printing import show, write


class _RootGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        show(help_pages.daily(self))


def run(line: CommandLine) -> int:
    """Parses and runs a command line, and returns its exit code."""
    if line.room == "":
        raise InputError("--room needs a name. `morse rooms` lists them.")
    room = None if line.room is None else names.room_name(line.room)
    words = line.words
    if line.name is not None:
        words = [*words[:1], f"--as={line.name}", *words[1:]]
    chosen = words[:1] if words and words[0] in COMMANDS else []
    # A `-h` among the words of a text must not print the help and pass for a message sent.
    help_options = [] if _has_free_text(words) else ["--help", "-h"]
    group = group_of(chosen or COMMANDS, help_options, completion=not chosen)
    for command in group.commands.values():
        assert isinstance(command, TyperCommand | TyperGroup)
        help_labels.tidy(command, typer.Context(command, help_option_names=help_options))
    try:
        return int(group.main(words, prog_name="morse", standalone_mode=False, obj=room) or 0)
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        cause = _explain_usage_error(error, words)
        page = f"morse {chosen[0]} --help" if chosen else "morse help"
        return complain(f"{cause} See `{page}`.")
    except typer.Abort as stop:
        code = complain("Stopped. Nothing was changed.")
        return INTERRUPTED_BY_USER if isinstance(stop.__context__, KeyboardInterrupt) else code


def group_of(
    commands: Iterable[str] = COMMANDS,
    help_options: Iterable[str] = ("--help", "-h"),
    *,
    completion: bool = True,
) -> TyperGroup:
    """Returns `morse` with these commands under it, and imports their modules."""
    app = typer.Typer(
        cls=_RootGroup,
        add_completion=completion,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": [*help_options]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        command = _load(COMMANDS[name], name)
        if isinstance(command, typer.Typer):
            for action in command.registered_commands:
                action.cls = help_labels.Command
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=help_labels.Command)(command)
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    return group


def _has_free_text(words: list[str]) -> bool:
    """Returns whether the line holds a message or a task's title, whose words may be anything."""
    if words[:1] == ["task"]:
        return "add" in words[:-2]
    return len(words) > 2 and words[0] in ("send", "ask", "reply", "resume")


def _explain_usage_error(error: typer.TyperException, words: list[str]) -> str:
    """Returns Typer's message as one line, with a remedy for the two most common slips."""
    cause = " ".join(error.format_message().split())
    if _has_free_text(words) and cause.startswith("No such option"):
        if {"-h", "--help"} & set(words):
            cause = "The help option must stand alone"
        return f"{cause.rstrip('.')}. Put -- before text that starts with a dash."
    if words[:1] == ["status"] and cause.startswith("No such command"):
        return f"{cause} To set yours: morse status set STATE."
    return cause


def _root(
    context: typer.Context,
    room: Annotated[
        str | None,
        typer.Option(metavar="ROOM", help="Use this room, not the one named after the repository."),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Morse runs a fleet of coding agents in your repository: start with `morse up`.
    You give them a job, answer their questions, and merge what they finish.
    """
    if version:
        write(f"morse {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        _load("dashboard", "watch")(context)


def _load(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"morse_tui.cli.commands.{module}"), name)
