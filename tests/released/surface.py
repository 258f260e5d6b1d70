"""What programs may rely on, as one fact a line. Run it to pin what has been added."""

import dataclasses
import inspect
import json
from abc import ABC
from pathlib import Path

import morse_core
from morse_core.mcp_server.schemas import TOOLS
from morse_core.service import codec
from morse_core.service.operations import OPERATIONS
from morse_tui import cli
from morse_tui.cli import app
from morse_tui.cli.commands import mail

PINNED = Path(__file__).with_name("surface.json")


def surface():
    """A new required argument would break callers, so each callable's are one fact together."""
    return sorted({*_tools(), *_commands(), *_python(), *_exit_codes(), *_wire()})


def commands(command=None, path="morse"):
    command = command or app.group_of()
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def members(exported):
    """Whatever has no underscore is public."""
    fields = dataclasses.fields(exported) if dataclasses.is_dataclass(exported) else ()
    named = {*vars(exported), *(field.name for field in fields)}
    return sorted(name for name in named if not name.startswith("_"))


def _tools():
    for name, tool in TOOLS.items():
        yield f"tool {name} requires {sorted(tool.required)}"
        for argument, schema in tool.parameters.items():
            yield f"tool {name} takes {argument}: {schema['type']}"
            yield from (f"tool {name} takes {argument} = {one}" for one in schema.get("enum", ()))


def _commands():
    for path, command in commands():
        yield f"{path} requires {[one.opts[0] for one in command.params if one.required]}"
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        yield from (f"{path} argument {n} is {one.name}" for n, one in enumerate(arguments, 1))
        for option in set(command.params) - set(arguments):
            yield from (
                f"{path} {flag}{'' if option.is_flag else ' VALUE'}" for flag in option.opts
            )


def _exit_codes():
    codes = mail.EXIT_CODES | {"error": cli.ERROR, "SIGINT": cli.INTERRUPTED_BY_USER}
    return (f"exit {code} means {meaning}" for meaning, code in codes.items())


def _wire():
    """A client of an earlier release sends these operations, and reads and writes these values."""
    for name, operation in OPERATIONS.items():
        yield from _member(f"wire {name}", operation.method)
    for kind, fields in codec.FIELDS.items():
        yield from (f"wire {kind.__name__} has {field}" for field in fields)


def _python():
    for name in morse_core.__all__:
        exported = getattr(morse_core, name)
        bases = (base for base in exported.__mro__ if base not in (object, ABC))
        yield from (f"python {name} is {base.__name__}" for base in bases)
        for member in members(exported):
            yield from _member(f"python {name}.{member}", getattr(exported, member, None))
    yield from _member("python Mailbox.__init__", morse_core.Mailbox.__init__)


def _member(name, member):
    if not callable(member):
        yield name
        return
    _, *parameters = inspect.signature(member).parameters.values()
    required = [one.name for one in parameters if one.default is one.empty]
    yield f"{name}{' is async and' * inspect.iscoroutinefunction(member)} requires {required}"
    for position, one in enumerate(parameters, 1):
        if one.name != "clock":  # for tests
            where = "by keyword" if one.kind is one.KEYWORD_ONLY else f"at {position}"
            default = "" if one.default is one.empty else f" = {one.default!r}"
            yield f"{name} takes {one.name}{default} {where}"


if __name__ == "__main__":
    released = json.loads(PINNED.read_text()) if PINNED.exists() else []
    PINNED.write_text(json.dumps(sorted({*released, *surface()}), indent=0) + "\n")
