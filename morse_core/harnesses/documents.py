"""Reads and merges other programs' settings files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morse_core import lazy
from morse_core.errors import InputError

Document = dict[str, Any]


def read_text(path: Path) -> str:
    """Returns a file's text exactly as saved, with any BOM and its own line ends."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None


def parse(text: str, source: object) -> Document:
    """Parses a JSON object. Comments and trailing commas are allowed, as in some harnesses."""
    text = text.removeprefix("\ufeff").strip() or "{}"
    try:
        document = json.loads(text)
    except ValueError as error:
        try:
            document = lazy.json5.loads(text)
        except ValueError:
            raise InputError(f"{source} is not valid JSON: {error}. Fix it first.") from None
    if not isinstance(document, dict):
        raise InputError(f"{source} does not hold a JSON object. Fix it first.")
    return document


def read(path: Path) -> Document:
    return parse(read_text(path), path)


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> Document:
    """Returns two sets of settings as one, with tables merged and lists joined.

    For any other value, and for an entry named `morse`, `second` wins.
    """
    result = dict(first)
    for key, value in second.items():
        had = None if key == "morse" else result.get(key)
        if isinstance(had, dict) and isinstance(value, dict):
            value = merged(had, value)
        elif isinstance(had, list) and isinstance(value, list):
            value = had + value
        result[key] = value
    return result


def hook_group(*commands: str | Document, **group: object) -> list[Document]:
    """Returns an event's hooks in the form that Claude Code, Codex and Gemini CLI share."""
    entries = ({"command": each} if isinstance(each, str) else each for each in commands)
    return [{**group, "hooks": [{"type": "command", **entry} for entry in entries]}]
