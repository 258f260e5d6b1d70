"""Checks a call against its tool's schema, forgiving the spellings that models really use."""

import math
import re
from collections.abc import Mapping
from typing import Any

from morse_core import names
from morse_core.errors import InputError
from morse_core.mcp_server.schemas import TOOLS, Schema
from morse_core.rules import files
from morse_core.text import one_line

_TYPE_NAMES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
}
# Gemini CLI adds this to every tool's schema for its own use, and passes it on.
_HARNESS_ARGUMENTS = ("wait_for_previous",)
# Some models fill every optional argument, and write one of these where they mean nothing.
_EMPTY_SPELLINGS = ("", "null", "NULL", "None", "undefined", "[]")


def checked(tool_name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a call's arguments in their schema's types, without optional ones that are empty."""
    tool = TOOLS[tool_name]
    given = {name: value for name, value in given.items() if name not in _HARNESS_ARGUMENTS}
    if unknown := [name for name in given if name not in tool.parameters]:
        raise InputError(f"Unknown argument '{one_line(unknown[0], 40)}'. {_usage(tool_name)}")
    if missing := [name for name in tool.required if given.get(name) is None]:
        raise InputError(f"Missing argument '{missing[0]}'. {_usage(tool_name)}")
    stated = {k: v for k, v in given.items() if k in tool.required or not _means_nothing(k, v)}
    return {name: _converted(name, tool.parameters[name], value) for name, value in stated.items()}


def _usage(tool_name: str) -> str:
    tool = TOOLS[tool_name]
    listed = ", ".join([*tool.required, *(f"{name}?" for name in tool.optional)])
    return f"{tool_name} takes {listed or 'no arguments'}."


def _means_nothing(name: str, value: object) -> bool:
    """Returns whether a model gave this value only to fill in an optional argument."""
    if isinstance(value, str):
        return not value if name in ("body", "query") else value.strip() in _EMPTY_SPELLINGS
    is_no_id = value == 0 and name in ("reply_to", "message_id", "id")
    return is_no_id or value is False or value in (None, [], [None], ["null"])


def _converted(name: str, schema: Schema, value: object) -> object:
    """Returns a value in its schema's type. A single value is accepted for a list."""
    if schema["type"] == "array" or name == "to":
        listed = files.listed_patterns if name == "paths" else names.listed
        entries = listed(value) if isinstance(value, str | list) else [value]
        item = schema.get("items", schema)
        if item["type"] == "integer":
            entries = [part for entry in entries for part in str(entry).split(",")]
        return [_scalar(name, item["type"], entry) for entry in entries]
    return _scalar(name, schema["type"], value)


def _scalar(name: str, kind: str, value: object) -> str | float:
    """Returns a value as the JSON type `kind`, or raises `InputError`."""
    if kind == "boolean" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if kind == "integer" and name in ("id", "after") and isinstance(value, str):
        written = re.fullmatch(names.TASK_ID, value.strip())
        value = written[1] if written else value
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        if kind == "string":
            return str(value)
        try:
            number = float(value)
        except (ValueError, OverflowError):
            number = math.nan
        if kind == "number" and not math.isnan(number):
            return number
        if kind == "integer" and number.is_integer():
            return int(number)
    raise InputError(f"'{name}' must be {_TYPE_NAMES[kind]}, not {one_line(repr(value), 40)}.")
