"""Gets agents' worktrees ready for `up`, and clears them away for `down --clean`."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from morse_core import names
from morse_core.errors import InputError, MorseError
from morse_core.fleet import moving
from morse_core.git import checkouts, worktrees
from morse_core.git.repository import Repository, locked
from morse_core.service.interfaces import Room
from morse_core.text import one_line
from morse_core.work import findings, preparing
from morse_core.work.project import Project
from morse_core.work.uninterrupted import to_the_end

_PREPARED_AT_ONCE = 4
_NO_ENV = f".env was not copied to the worktrees: name it in {checkouts.INCLUDE_FILE} to have that"


class Cleaned(NamedTuple):
    removed: list[str]
    kept: dict[str, str]
    """Why each worktree that was not removed stays, by its agent's name."""


class Preparer:
    """Prepares the worktrees of one `up`, several at a time."""

    def __init__(self, room: Room, root: Path, setup: str | None) -> None:
        self._room, self._root, self._setup = room, root, setup
        self._repository = Repository.at(root, room.settings.environ)
        self._turns, self._surveying = asyncio.Semaphore(_PREPARED_AT_ONCE), asyncio.Lock()
        self._has_surveyed = self._has_told_of_env = False

    async def survey(self, notes: list[str]) -> None:
        """Mends a repository that has moved, and adds a note on that. Only the first call acts."""
        async with self._surveying:
            if self._has_surveyed or self._repository is None:
                return
            notes += filter(None, [await moving.mend(self._room, self._repository)])
            self._has_surveyed = True
            # Before any base changes, since a task goes by its worktree's until it is recorded.
            if worktrees.every(self._repository):
                with suppress(InputError):
                    await findings.record_landings(Project(self._room), self._repository)

    async def prepare(self, name: str, notes: list[str], on_line: Callable[[str], None]) -> Path:
        """Makes an agent's worktree ready to work in, and returns its folder.

        It adds to `notes` what the person should know, which holds even if it then fails.
        """
        if self._repository is None:
            raise InputError(f"A worktree needs a git repository. Run `git init` in {self._root}.")
        await self.survey(notes)
        roster = await self._room.queries.roster()
        has_task = any(names.key(agent.name) == names.key(name) and agent.tasks for agent in roster)
        async with self._turns:
            worktree, remade = await to_the_end(checkouts.ensure, self._repository, name)
            notes += filter(None, [remade])
            stays = await to_the_end(partial(preparing.catch_up, worktree, has_task=has_task))
            notes += filter(None, [stays])
            if preparing.is_prepared(worktree, self._setup):
                await to_the_end(preparing.furnish, worktree)
                return worktree.path
            if not self._has_told_of_env and _lacks_env(self._root, worktree.path):
                self._has_told_of_env = True
                notes.append(_NO_ENV)
            if self._setup:
                on_line(one_line(self._setup))
            await preparing.prepare(worktree, self._setup, self._room.settings, on_line)
        return worktree.path


async def clean(
    project: Project, wanted: Sequence[str] | None, why_in_use: Callable[[str], str | None]
) -> Cleaned:
    """Removes the worktrees and branches of the `wanted` agents, or of all, that hold no work."""
    cleaned = Cleaned([], {})
    if (repository := project.find_repository()) is None:
        return cleaned
    await findings.record_landings(project, repository)  # while their commits are on a branch
    for worktree in worktrees.known(repository):
        if wanted is not None and names.key(worktree.name) not in map(names.key, wanted):
            continue
        is_there = worktree.path.is_dir()
        remove = preparing.remove_if_finished if is_there else preparing.forget_if_finished
        try:
            why = why_in_use(worktree.name) or await to_the_end(remove, worktree)
        except (MorseError, OSError) as error:
            why = str(error).rstrip(".")
        if why:
            cleaned.kept[worktree.name] = why
        else:
            cleaned.removed.append(worktree.name)
    await project.room.maintenance.record_changes([], cleaned.removed)
    if wanted is None and (scratch := worktrees.find(repository, worktrees.SCRATCH)):
        with suppress(OSError), locked(repository.own_folder, wait=False):  # unless `land` has it
            checkouts.remove(scratch)
    return cleaned


def _lacks_env(root: Path, worktree: Path) -> bool:
    return (
        (root / ".env").is_file()
        and not (root / checkouts.INCLUDE_FILE).exists()
        and not (worktree / ".env").exists()
    )
