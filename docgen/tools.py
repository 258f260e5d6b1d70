"""Makes the reference of the MCP tools from the definitions that a model reads."""

from docgen import markdown
from morse_core.mcp_server import schemas

SOURCE = "morse_core/mcp_server/schemas.py"
_INTRODUCTION = """\
# MCP tools

`morse mcp` gives an agent {count} tools. This page quotes what the model reads about them.
[Tool results](tool-results.md) explains what they return, and how to connect a client of your own.

An agent that morse can [wake](harnesses.md) never has to wait in a tool,
so some of its texts differ."""
_IF_WOKEN = "For an agent that morse wakes:"


def blocks():
    yield _INTRODUCTION.format(count=len(schemas.TOOLS))
    yield "## Instructions"
    yield from (_quote(schemas.INSTRUCTIONS), _IF_WOKEN, _quote(schemas.INSTRUCTIONS_IF_WOKEN))
    for name, tool in schemas.TOOLS.items():
        yield from (f"## {name}", _quote(tool.description))
        if name in schemas.DESCRIPTIONS_IF_WOKEN:
            yield from (_IF_WOKEN, _quote(schemas.DESCRIPTIONS_IF_WOKEN[name]))
        yield _arguments(tool)
        if name == "morse_task":
            yield "Each action takes only some of these. A `?` marks one that is optional."
            rows = [[f"`{key}`", _codes(taken)] for key, taken in schemas.TASK_ARGUMENTS.items()]
            yield markdown.table(["Action", "Takes"], rows)
        if tool.is_read_only:
            yield "It is marked as read-only."


def _arguments(tool):
    rows = [
        [f"`{name}`", _type(schema), "yes" if name in tool.required else ""]
        for name, schema in tool.parameters.items()
    ]
    headings = ["Argument", "Type", "Required"]
    return markdown.table(headings, rows) if rows else "It takes no arguments."


def _type(schema):
    if "enum" in schema:
        return f"one of {_codes(schema['enum'])}"
    return f"list of {schema['items']['type']}s" if "items" in schema else schema["type"]


def _codes(words):
    return ", ".join(f"`{word}`" for word in words)


def _quote(text):
    return f"> {markdown.prose(text)}"
