"""The table of commands, and the Typer application that is built from it.

Only the module of the command that is asked for is loaded, so `morse send` pays for no other.
"""

import importlib
from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from morse_core import __version__, names
from morse_core.errors import InputError
from morse_tui.cli import INTERRUPTED_BY_USER, CommandLine
from morse_tui.cli.errors import complain
from morse_tui.cli.help_labels import label_values
from morse_tui.cli.output.printing import write

# Each panel of the help, its modules in `commands/`, and each module's commands.
_PANELS = {
    "Start": {
        "dashboard": ["watch", "demo"],
        "join": ["join", "init", "prompt"],
        "roles": ["roles"],
        "doctor": ["doctor"],
    },
    "Fleet": {"fleet": ["up", "down", "attach"]},
    "Talk": {
        "mail": ["send", "ask", "reply", "wait", "inbox"],
        "membership": ["register", "leave", "receipts", "mute"],
    },
    "Work": {"tasks": ["task"], "review": ["diff", "land", "discard"], "files": ["files"]},
    "Steer": {"steering": ["stop", "resume", "dismiss", "retire"]},
    "Look": {
        "status": ["status"],
        "digest": ["digest"],
        "alerts": ["alerts"],
        "agents": ["roster", "counters", "rooms"],
        "log": ["log", "history", "thread", "search"],
    },
    "Upkeep": {
        "export": ["export"],
        "backups": ["backup", "restore"],
        "upkeep": ["prune", "reset"],
    },
    "Across machines": {
        "server": ["serve", "migrate"],
        "tokens": ["token"],
        "login": ["login", "logout"],
    },
    "For harnesses": {"harness": ["mcp", "hook", "notice"]},
}
COMMANDS = {
    command: (module, panel)
    for panel, modules in _PANELS.items()
    for module, commands in modules.items()
    for command in commands
}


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
    group = typer.main.get_command(build(chosen or COMMANDS, help_options, completion=not chosen))
    assert isinstance(group, TyperGroup)
    label_values(group, typer.Context(group, help_option_names=help_options))
    try:
        return int(group.main(words, prog_name="morse", standalone_mode=False, obj=room) or 0)
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        cause = _explain_usage_error(error, words)
        return complain(f"{cause} See `{' '.join(['morse', *chosen])} --help`.")
    except typer.Abort as stop:
        code = complain("Stopped. Nothing was changed.")
        return INTERRUPTED_BY_USER if isinstance(stop.__context__, KeyboardInterrupt) else code


def build(
    commands: Iterable[str] = COMMANDS,
    help_options: Iterable[str] = ("--help", "-h"),
    *,
    completion: bool = True,
) -> typer.Typer:
    """Returns a Typer application that has these commands, and imports their modules."""
    app = typer.Typer(
        add_completion=completion,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": [*help_options]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        module, panel = COMMANDS[name]
        command = _load(module, name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app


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
        typer.Option(help="The room, before or after any command. Default: the repository's name."),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A quiet room for coding agents. With no command, opens the dashboard."""
    if version:
        write(f"morse {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        _load("dashboard", "watch")(context)


def _load(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"morse_tui.cli.commands.{module}"), name)
