"""Finds the files that a tool call is about to edit, and asks whether the agent may edit them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morse_core.config import location
from morse_core.git import locating
from morse_core.harnesses.info import HarnessInfo
from morse_core.service.interfaces import Turns
from morse_core.text import storable

# The lines of a file's content start with +, - or a space, so none can pass for a header.
_PATCH_HEADER = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)"


def paths(harness: HarnessInfo, payload: Mapping[str, Any]) -> list[str]:
    """Returns the paths that a tool call would edit, as the model wrote them."""
    tool, given = str(payload.get("tool_name")), payload.get("tool_input")
    field = harness.file_tools.get(tool) or harness.patch_tools.get(tool)
    text = given.get(field) if isinstance(given, dict) else given  # a patch may come bare
    if not (field and text and isinstance(text, str)):
        return []
    if tool in harness.file_tools and isinstance(given, dict):
        return [text]
    return [path for named in re.findall(_PATCH_HEADER, text) if (path := named.strip())]


async def refusal(
    turns: Turns, agent: str, given: list[str], *, project: Path, folder: Path
) -> str | None:
    """Returns why the agent should not edit these paths, or `None`.

    Every worktree is asked about before the refusal, so that a second try goes through.
    """
    worktrees: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for path in given:
        for place in locating.places_of(path, project=project, folder=folder):
            worktrees[place.worktree, place.branch].append(place.path)
    own = location.own_worktree(project, agent) if worktrees else None
    reasons = [
        await turns.before_stray_edit(storable(own), worktree, inside)
        if own and worktree != storable(own)
        else await turns.before_edit(worktree, branch, inside)
        for (worktree, branch), inside in worktrees.items()
    ]
    return "\n".join(filter(None, reasons)) or None


async def record_worktree(turns: Turns, *, project: Path, folder: Path) -> None:
    """Tells the room which worktree and branch the agent is working in."""
    place = locating.place_of(".", project=project, folder=folder)
    if place and location.checkout(folder):
        await turns.before_edit(place.worktree, place.branch, [])
