"""Notices that a repository has been moved or copied, and says where its old room is."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from morse_core import service
from morse_core.config.location import WORKTREES
from morse_core.errors import InputError
from morse_core.git import checkouts, worktrees
from morse_core.git.repository import Repository
from morse_core.service.interfaces import Room
from morse_core.text import one_line


async def mend(room: Room, repository: Repository) -> str | None:
    """Mends every worktree if the repository has moved since the last `up`, and returns a note."""
    record, note = repository.private / "morse/root", None
    if (old_root := _former_root(repository, record)) == repository.root:
        return None
    if old_root:
        how = "was copied" if (old_root / ".git").exists() else "has moved"
        note = f"the repository {how} from {one_line(str(old_root))}"
        note += ", and its worktrees were mended" if worktrees.every(repository) else ""
        note += await _on_the_old_room(room, old_root)
        await asyncio.to_thread(_link_all, repository)
    with suppress(OSError):
        record.parent.mkdir(exist_ok=True)
        record.write_bytes(os.fsencode(repository.root))
    return note


def _former_root(repository: Repository, record: Path) -> Path | None:
    """Returns where the last `up` ran. Morse 0.2 kept no record, but its worktrees tell."""
    for worktree in worktrees.every(repository):
        if (was := worktrees.recorded_path(worktree.private)) != worktree.path:
            return was.parents[len(Path(WORKTREES).parts)]
    recorded = record.read_bytes() if record.exists() else b""
    return Path(os.fsdecode(recorded)) if recorded else None


async def _on_the_old_room(room: Room, old_root: Path) -> str:
    """Returns the end of the note, which is empty if no other room has the repository's past."""
    async with service.connect(folder=old_root, environ=room.settings.environ) as old:
        if old.url != room.url:  # a saved login goes by the repository's path too
            return f". Its room was behind a server: `morse login {old.url}`" if old.url else ""
        old_name, name = await old.name(), await room.name()
        if old_name == name or not await old.queries.count():
            return ""
    return f". This is the new room {name}. Earlier mail and tasks: `morse --room {old_name}`"


def _link_all(repository: Repository) -> None:
    for worktree in worktrees.every(repository):
        with suppress(InputError), worktree.held() as held:  # its own start will say what is wrong
            checkouts.link(held)
