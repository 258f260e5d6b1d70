"""The server entry to paste into an MCP client that `morse join` cannot start."""

import json
from enum import StrEnum

from morse_core import lazy, service
from morse_core.errors import InputError
from morse_core.harnesses.roles.files import Role
from morse_core.service.interfaces import Room
from morse_core.types.agents import Profile

_TIMEOUT_SECONDS = 3600  # the most that Cline allows


class EntryFormat(StrEnum):
    """The MCP clients for whose settings morse can write an entry."""

    CURSOR = "cursor"
    CLINE = "cline"
    CRUSH = "crush"
    GOOSE = "goose"


# What each client would expand in a value. Crush would even run a command.
_EXPANDED = {EntryFormat.CURSOR: ("${",), EntryFormat.CRUSH: ("$", "`")}


async def text(
    client: EntryFormat,
    room: Room,
    name: str,
    given: Profile,
    role: Role | None,
    *,
    morse: list[str],
) -> str:
    """Returns the entry that makes this client run `morse mcp` as the agent.

    The program, room and store are spelled out, because an editor has its own PATH and folder.
    """
    settings, profile = room.settings, given.over(role.profile if role else Profile())
    identity = {
        "MORSE_AGENT": name,
        "MORSE_ROOM": await room.name(),
        "MORSE_HOME": str(settings.home),
        **service.variables_for(room),
        "MORSE_TOKEN": room.url and "PASTE-THE-AGENTS-TOKEN",
        "MORSE_OPERATOR": settings.operator,
        "MORSE_ROLE": profile.role,
        "MORSE_DESCRIPTION": profile.description,
        "MORSE_SKILLS": ",".join(profile.skills or ()),
    }
    variables = {variable: value for variable, value in identity.items() if value}
    _check_stays_text(client, {"The path of morse": " ".join(morse), **variables})
    program, *arguments = [*morse, "mcp"]
    server: dict[str, object] = {"command": program, "args": arguments, "env": variables}
    match client:
        case EntryFormat.CURSOR:
            return json.dumps({"mcpServers": {"morse": server}}, indent=2)
        case EntryFormat.CLINE:
            server["timeout"] = _TIMEOUT_SECONDS
            return json.dumps({"mcpServers": {"morse": server}}, indent=2)
        case EntryFormat.CRUSH:
            return json.dumps({"mcp": {"morse": {"type": "stdio", **server}}}, indent=2)
        case EntryFormat.GOOSE:
            server = {"name": "morse", "type": "stdio", "enabled": True, "cmd": program}
            server |= {"args": arguments, "envs": variables, "timeout": _TIMEOUT_SECONDS}
            return lazy.yaml.safe_dump({"extensions": {"morse": server}}, sort_keys=False).rstrip()


def _check_stays_text(client: EntryFormat, values: dict[str, str]) -> None:
    """Refuses a value that the client would expand."""
    for what, value in values.items():
        for mark in _EXPANDED.get(client, ()):
            if mark in value:
                raise InputError(
                    f"{what} contains {mark}, which {client.title()} would expand. "
                    "Use a value without it."
                )
