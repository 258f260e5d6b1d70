"""Checks a call against its tool's schema, forgiving the spellings that models really use."""

import math
from collections.abc import Mapping
from typing import Any

from morse_core import names
from morse_core.errors import InputError
from morse_core.mcp_server.schemas import TOOLS, Schema
from morse_core.text import one_line

_WANTED = {"string": "text", "number": "a number", "integer": "a whole number", "array": "a list"}


def checked(tool_name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    tool = TOOLS.get(tool_name)
    if tool is None:
        raise InputError(f"There is no tool '{one_line(tool_name, 40)}'. Use: {', '.join(TOOLS)}.")
    usage = ", ".join([*tool.required, *(f"{name}?" for name in tool.optional)]) or "no arguments"
    if unknown := [name for name in given if name not in tool.parameters]:
        raise InputError(
            f"Unknown argument '{one_line(unknown[0], 40)}'. {tool_name} takes {usage}."
        )
    if missing := [name for name in tool.required if given.get(name) is None]:
        raise InputError(f"Missing argument '{missing[0]}'. {tool_name} takes {usage}.")
    # Some models fill every optional argument, with null, "" or an id of 0 where they mean nothing.
    stated = {k: v for k, v in given.items() if k in tool.required or v not in (None, "", [])}
    stated = {k: v for k, v in stated.items() if v != 0 or k not in ("reply_to", "message_id")}
    return {name: _value(name, tool.parameters[name], value) for name, value in stated.items()}


def _value(name: str, schema: Schema, value: object) -> object:
    if schema["type"] == "array" or name == "to":
        entries = names.listed(value) if isinstance(value, str | list) else [value]
        item = schema.get("items", schema)
        if item["type"] == "integer":
            entries = [part for entry in entries for part in str(entry).split(",")]
        return [_scalar(name, item["type"], entry) for entry in entries]
    return _scalar(name, schema["type"], value)


def _scalar(name: str, kind: str, value: object) -> str | float:
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        if kind == "string":
            return str(value)
        try:
            number = float(value)
        except (ValueError, OverflowError):
            number = math.nan
        if kind == "number" and not math.isnan(number):
            return number
        if number.is_integer():
            return int(number)
    raise InputError(f"'{name}' must be {_WANTED[kind]}, not {one_line(repr(value), 40)}.")
