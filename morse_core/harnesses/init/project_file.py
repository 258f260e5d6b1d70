"""How an adapter describes what `morse init` adds to a project."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

from morse_core.harnesses import programs
from morse_core.harnesses.documents import Document

Table = MutableMapping[str, Any]


class ProjectFile(NamedTuple):
    path: str | Callable[[Path], str]
    """The path within the project, or a function that chooses it given the project's folder."""
    content: Document | str
    """Settings to merge into the file, or the whole of a file that is morse's own."""
    conditional: Callable[[Table], Document] = lambda theirs: {}
    """Returns more settings to merge, which depend on the settings that the file already has."""


def project_hook(morse: list[str], harness: str) -> str:
    return programs.shell_line(*morse, "hook", harness, "--project")


def project_tool_hook(morse: list[str], harness: str) -> str:
    """Returns the hook command for a project's tool calls.

    It starts Python only for an agent, and not if `morse join` gave that agent hooks of its own.
    """
    return f'[ -z "$MORSE_AGENT" ] || [ -n "$MORSE_HARNESS" ] || {project_hook(morse, harness)}'
