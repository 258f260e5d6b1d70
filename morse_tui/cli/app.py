"""The table of commands, and the options that stand before any of them."""

import importlib
import os
from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperOption

from morse_core import __version__, names
from morse_core.errors import InputError
from morse_tui.cli import INTERRUPTED_BY_USER, CommandLine
from morse_tui.cli.errors import complain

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
    "Work": {"tasks": ["task"], "files": ["files"]},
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
    "For harnesses": {"mcp": ["mcp"], "harness": ["hook", "notice"]},
}
COMMANDS = {
    command: (module, panel)
    for panel, modules in _PANELS.items()
    for module, commands in modules.items()
    for command in commands
}


def run(line: CommandLine) -> int:
    if line.room == "":
        raise InputError("--room needs a name. `morse rooms` lists them.")
    if line.room is not None:  # it becomes the setting that it overrides
        os.environ["MORSE_ROOM"] = names.room_name(line.room)
    words = line.words
    if line.name is not None:
        words = [*words[:1], f"--as={line.name}", *words[1:]]
    has_text = words[:1] in (["send"], ["ask"], ["reply"], ["resume"]) and len(words) > 2
    has_text |= words[:1] == ["task"] and "add" in words[:-2]
    one = words[:1] if words and words[0] in COMMANDS else None
    try:
        # A `-h` among the words of a text must not print the help and pass for a message sent.
        app = build(one or COMMANDS, completion=not one, helps=not has_text)
        command = typer.main.get_command(app)
        return int(command.main(words, prog_name="morse", standalone_mode=False) or 0)
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        cause = " ".join(error.format_message().split())
        if has_text and cause.startswith("No such option"):
            asks_for_help = {"-h", "--help"} & set(words)
            cause = "The help option must stand alone" if asks_for_help else cause
            cause = f"{cause.rstrip('.')}. Put -- before text that starts with a dash."
        elif words[:1] == ["status"] and cause.startswith("No such command"):
            cause += " To set yours: morse status set STATE."
        return complain(f"{cause} See `{' '.join(['morse', *(one or [])])} --help`.")
    except typer.Abort as stop:
        code = complain("Stopped. Nothing was changed.")
        return INTERRUPTED_BY_USER if isinstance(stop.__context__, KeyboardInterrupt) else code


def build(
    commands: Iterable[str] = COMMANDS, *, completion: bool = True, helps: bool = True
) -> typer.Typer:
    # Typer has no setting for this, and would label each with its Python type, such as <bool>.
    for kind in (TyperArgument, TyperOption):
        kind.display_type_rich = _value_label  # type: ignore[method-assign, assignment]
    app = typer.Typer(
        add_completion=completion,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"] if helps else []},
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


def _value_label(parameter: TyperArgument | TyperOption, ctx: typer.Context) -> str:
    """What the help shows after an option's name."""
    if isinstance(parameter, TyperArgument) or parameter.is_flag:
        return ""
    choices = parameter.display_type(ctx).strip("<>")
    return parameter.metavar or (choices if "|" in choices else parameter.opts[0][2:].upper())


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
        from morse_tui.cli.output.printing import write

        write(f"morse {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        _load("dashboard", "watch")()


def _load(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"morse_tui.cli.commands.{module}"), name)
