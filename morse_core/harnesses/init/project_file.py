"""How an adapter describes what `morse init` adds to a project."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

from morse_core.harnesses import programs
from morse_core.harnesses.documents import Document

Table = MutableMapping[str, Any]


class ProjectFile(NamedTuple):
    path: str | Callable[[Path], str]
    """Within the project. A function chooses it, given the project's folder."""
    content: Document | str
    """Settings to merge into the file, or the whole of a file that is morse's own."""
    conditional: Callable[[Table], Document] = lambda theirs: {}
    """More settings, given those that the file has."""


def project_hook(morse: list[str], harness: str) -> str:
    return programs.shell_line(*morse, "hook", harness, "--project")


def project_tool_hook(morse: list[str], harness: str) -> str:
    """Starts no Python for a session that is no agent's, or that has the hooks of `morse join`."""
    return f'[ -z "$MORSE_AGENT" ] || [ -n "$MORSE_HARNESS" ] || {project_hook(morse, harness)}'
