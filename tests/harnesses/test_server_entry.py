"""`morse prompt --entry`, for the MCP clients that `join` cannot start."""

import asyncio
import json

import pytest
import yaml
from mcp import Client, StdioServerParameters

from tests.harnesses.workspace import save


@pytest.mark.parametrize(
    ("client", "parse", "table", "keys"),
    [
        ("cursor", json.loads, "mcpServers", ("command", "args", "env")),
        ("Cline", json.loads, "mcpServers", ("command", "args", "env")),
        ("crush", json.loads, "mcp", ("command", "args", "env")),
        ("goose", yaml.safe_load, "extensions", ("cmd", "args", "envs")),
    ],
)
def test_an_entry_joins_this_room_from_any_folder(workspace, client, parse, table, keys):
    save(workspace.project / ".morse/roles/backend.md", "---\nrole: 'API: \"café\"'\n---\n")
    entry = parse(workspace.out("prompt", "backend", "--entry", client))[table]["morse"]
    command, args, env = (entry[key] for key in keys)

    async def register():
        server = StdioServerParameters(command=command, args=args, env=env, cwd=workspace.bin)
        async with Client(server) as session:
            await session.call_tool("morse_register", {})

    asyncio.run(register())
    roles = {agent["name"]: agent.get("role") for agent in workspace.json("roster")["agents"]}
    assert roles["backend"] == 'API: "café"'


def test_a_value_that_the_client_would_expand_is_refused(workspace):
    done = workspace.run("prompt", "backend", "--entry", "crush", "--role", "$(date)")
    assert (done.returncode, done.stdout) == (3, "")
    assert "MORSE_ROLE contains $" in done.stderr
