"""Gets agents' worktrees ready for `up`, and clears them away for `down --clean`."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core import names, service
from morse_core.config.location import WORKTREES
from morse_core.errors import InputError, MorseError
from morse_core.git import checkouts, worktrees
from morse_core.git.repository import Repository, locked
from morse_core.service.interfaces import Room
from morse_core.text import one_line
from morse_core.work import findings, preparing
from morse_core.work.project import Project

_PREPARED_AT_ONCE = 4


class Cleaned(NamedTuple):
    removed: list[str]
    kept: dict[str, str]
    """Why each worktree that was not removed stays, by its agent's name."""


class Preparer:
    """Prepares the worktrees of one `up`, several at a time."""

    def __init__(self, room: Room, root: Path, setup: str | None) -> None:
        self._room, self._root, self._setup = room, root, setup
        self._turns = asyncio.Semaphore(_PREPARED_AT_ONCE)
        self._said: set[str] = set()

    async def prepare(self, name: str, on_line: Callable[[str], None]) -> list[str]:
        """Makes an agent's worktree ready to work in. Returns what the person should know."""
        repository = Repository.at(self._root, self._room.settings.environ)
        if repository is None:
            raise InputError(f"A worktree needs a git repository. Run `git init` in {self._root}.")
        roster = await self._room.queries.roster()
        has_task = any(names.key(agent.name) == names.key(name) and agent.tasks for agent in roster)
        async with self._turns:
            moved = await self._moved_from(repository, name)
            worktree, remade = await asyncio.to_thread(checkouts.ensure, repository, name)
            stays = await asyncio.to_thread(preparing.catch_up, worktree, has_task=has_task)
            notes = [self._once(moved), remade, stays]
            if not preparing.is_prepared(worktree, self._setup):
                if self._setup:
                    on_line(one_line(self._setup))
                await preparing.prepare(worktree, self._setup, self._room.settings, on_line)
                notes.append(self._once(_env_note(self._root, worktree.path)))
        return [note for note in notes if note]

    async def _moved_from(self, repository: Repository, name: str) -> str | None:
        """Returns a note on where the repository's old room is, if the repository has moved."""
        worktree = worktrees.find(repository, name)
        if not worktree or (was := worktrees.recorded_path(worktree.private)) == worktree.path:
            return None
        old_root, settings = was.parents[len(Path(WORKTREES).parts)], self._room.settings
        said = (
            f"the repository has moved from {one_line(str(old_root))}, and its worktrees were "
            "mended"
        )
        async with service.connect(folder=old_root, environ=settings.environ) as old:
            old_name, name_now = await old.name(), await self._room.name()
            has_old_room = old_name != name_now and await old.queries.count()
        where = (
            f"This is the new room {name_now}. Earlier mail and tasks: `morse --room {old_name}`"
        )
        return f"{said}. {where}" if has_old_room else said

    def _once(self, note: str | None) -> str | None:
        is_new = note not in self._said
        self._said.add(note or "")
        return note if is_new else None


async def clean(room: Room, wanted: Sequence[str] | None, running: Sequence[str]) -> Cleaned:
    """Removes the worktrees and branches of the `wanted` agents, or of all, that hold no work."""
    project, cleaned = Project(room), Cleaned([], {})
    if (repository := project.find_repository()) is None:
        return cleaned
    await findings.record_landings(project, repository)  # while their commits are on a branch
    for worktree in worktrees.every(repository):
        key = names.key(worktree.name)
        if wanted is not None and key not in map(names.key, wanted):
            continue
        try:
            is_running = key in map(names.key, running)
            why = (
                "it is running"
                if is_running
                else await asyncio.to_thread(preparing.remove_if_finished, worktree)
            )
        except (MorseError, OSError) as error:
            why = str(error).rstrip(".")
        if why:
            cleaned.kept[worktree.name] = why
        else:
            cleaned.removed.append(worktree.name)
    await room.maintenance.record_changes([], cleaned.removed)
    if wanted is None and (scratch := worktrees.find(repository, worktrees.SCRATCH)):
        with suppress(OSError), locked(repository.own_folder, wait=False):  # unless `land` has it
            checkouts.remove(scratch)
    return cleaned


def _env_note(root: Path, worktree: Path) -> str | None:
    if (
        (root / checkouts.INCLUDE_FILE).exists()
        or not (root / ".env").is_file()
        or (worktree / ".env").exists()
    ):
        return None
    return f".env was not copied to the worktrees: name it in {checkouts.INCLUDE_FILE} to have that"
