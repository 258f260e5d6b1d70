"""Reading and merging other programs' settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morse_core.errors import InputError

Document = dict[str, Any]


def read_text(path: Path) -> str:
    """Exactly as saved, with any BOM and line ends."""
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from None


def parse(text: str, source: object) -> Document:
    """A JSON object. Comments and trailing commas are allowed, as some harnesses allow them."""
    text = text.removeprefix("\ufeff").strip() or "{}"
    try:
        document = json.loads(text)
    except ValueError as error:
        import json5

        try:
            document = json5.loads(text)
        except ValueError:
            raise InputError(f"{source} is not valid JSON: {error}. Fix it first.") from None
    if not isinstance(document, dict):
        raise InputError(f"{source} does not hold a JSON object. Fix it first.")
    return document


def read(path: Path) -> Document:
    return parse(read_text(path), path)


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> Document:
    """Tables are merged and lists joined. Otherwise, and for morse's own entry, `second` wins."""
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
    """The shape in which Claude Code, Codex and Gemini CLI all list an event's hooks."""
    entries = ({"command": each} if isinstance(each, str) else each for each in commands)
    return [{**group, "hooks": [{"type": "command", **entry} for entry in entries]}]
