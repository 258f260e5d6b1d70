"""A room together with the repository that this process can see."""

import os
from pathlib import Path
from typing import NamedTuple

from morse_core import names
from morse_core.config import location
from morse_core.errors import InputError, NotFoundError
from morse_core.git import worktrees
from morse_core.git.repository import Repository
from morse_core.git.worktrees import Worktree
from morse_core.service.interfaces import Room
from morse_core.text import one_line


class Project(NamedTuple):
    """A room, and the folder from which its repository is found: by default, the current one."""

    room: Room
    folder: Path | None = None

    def find_repository(self) -> Repository | None:
        """Returns the repository, if the folder is in one. It starts no git."""
        try:
            return Repository.at(location.fleet_root(self._folder), self.room.settings.environ)
        except FileNotFoundError:  # the current folder has been deleted
            return None

    def repository(self) -> Repository:
        if repository := self.find_repository():
            return repository
        raise InputError("This folder is in no git repository. Run it in the fleet's repository.")

    def own_worktree(self, agent: str) -> Worktree | None:
        """Returns the worktree that morse made for the agent, if the folder is inside it."""
        try:
            return worktrees.holding(self._folder, agent, self.room.settings.environ)
        except FileNotFoundError:
            return None

    def worktree(self, agent: str) -> Worktree:
        """Returns an agent's worktree, or raises an error that lists the worktrees."""
        repository = self.repository()
        found = worktrees.find(repository, names.agent_name(agent))
        if found and found.path.is_dir() and found.name != worktrees.SCRATCH:
            return found
        known = ", ".join(one_line(one.name) for one in worktrees.every(repository))
        others = (
            f"There is one for: {known}." if known else "Set worktree = true in the fleet file."
        )
        raise NotFoundError(f"'{one_line(agent, 70)}' has no worktree here. {others}")

    @property
    def _folder(self) -> Path:
        return Path(os.path.realpath(self.folder or Path.cwd()))


def require_its_branch(worktree: Worktree) -> None:
    if not worktree.is_on_its_branch():
        raise InputError(
            f"{worktree.name}'s worktree is not on {worktree.branch}, so morse leaves it alone. "
            f"Switch it back, or use git in {worktree.path}."
        )
