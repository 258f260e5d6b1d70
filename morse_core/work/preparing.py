"""Prepares a new worktree, brings an unused one up to date, and removes a finished one."""

import os
from collections.abc import Callable

from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.git import checkouts, history, merging, submodules
from morse_core.git.repository import current_branch
from morse_core.git.worktrees import Worktree
from morse_core.text import count_of, some_of
from morse_core.work import commands
from morse_core.work.uninterrupted import to_the_end

_LOCKED = "it is locked (`git worktree unlock` undoes that)"


class SetupError(InputError):
    """The fleet file's `setup` failed."""

    def __init__(self, ending: commands.Ending) -> None:
        super().__init__(f"setup failed (exit {ending.code})")
        self.last_lines = ending.last_lines


def is_prepared(worktree: Worktree, setup: str | None) -> bool:
    return worktree.notes.prepared_with == (setup or "")


def furnish(worktree: Worktree) -> None:
    """Copies in the included files that a worktree lacks, and checks out its submodules."""
    checkouts.copy_included(worktree)
    submodules.check_out(worktree)


async def prepare(
    worktree: Worktree, setup: str | None, settings: Settings, on_line: Callable[[str], None]
) -> None:
    """Furnishes a worktree, and runs `setup` in it."""
    await to_the_end(furnish, worktree)
    if setup:
        worktree.note(prepared_with=None)  # a failure may undo what an earlier setup did
        ending = await commands.run(setup, worktree.path, settings, on_line, may_linger=True)
        if ending.code:
            raise SetupError(ending)
    worktree.note(prepared_with=setup or "")


def catch_up(worktree: Worktree, *, has_task: bool) -> str | None:
    """Moves an unused worktree to the tip of the person's branch. Else returns why it stays."""
    if not worktree.is_on_its_branch():
        return (
            f"its worktree is on {current_branch(worktree.git) or 'no branch'}, and was left there"
        )
    base = worktree.repository.current_branch()
    tip = base and worktree.repository.tip(base)
    if not (base and tip):
        return None
    with worktree.held() as held:
        if held.base()[0] == base and history.contains(held.git, "HEAD", tip):
            return None
        if why := "it has a task in hand" if has_task else unsaved(held):
            return f"its worktree was not moved to {base}, as {why}"
        try:
            merging.restart(held, tip)
        except merging.InTheWayError as error:
            return f"its worktree was not moved to {base}, as {some_of(error.paths)} is in the way"
        held.note(base=base, accounted=[])
    return None


def remove_if_finished(worktree: Worktree) -> str | None:
    """Removes a worktree and its branch, unless work would be lost. Else returns why it stays."""
    repository = worktree.repository
    with worktree.held() as held:
        if not held.is_on_its_branch():
            return f"it is not on {held.branch}"
        if checkouts.is_locked(held):
            return _LOCKED
        head = held.head()
        if why := unsaved(held):
            return why
        if others := [*held.status().nested, *submodules.with_own_commits(held)]:
            return f"{some_of(others)} has work that is in no other repository"
        checkouts.remove(held)
    repository.git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", head)
    return None


def forget_if_finished(worktree: Worktree) -> str | None:
    """Removes what git has of a deleted worktree, unless that holds work. Else returns why."""
    repository, git = worktree.repository, worktree.git_without_files
    with worktree.held():
        if os.path.lexists(worktree.path):
            return f"{worktree.path} is not a folder"
        if checkouts.is_locked(worktree):
            return _LOCKED
        if current_branch(git) != worktree.branch:
            return f"its folder is gone, and was not on {worktree.branch}"
        head, (base, tip) = repository.required_tip(worktree.branch), worktree.base()
        if history.landed_in(repository.git, head, tip) is None:
            return f"its folder is gone, but {worktree.branch} has work that {base} lacks"
        if git.run("diff-index", "--cached", "--name-only", "--diff-filter=d", head):
            return "its folder is gone, but it had staged files, which `morse up` brings back"
        if (worktree.private / "modules").exists():
            return "its folder is gone, but its submodules may have work; `morse up` restores them"
        checkouts.remove(worktree)
    repository.git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", head)
    return None


def unsaved(worktree: Worktree) -> str | None:
    """Returns what a worktree has that is uncommitted or unlanded, or `None` if it has nothing."""
    if count := len(worktree.status().paths) + len(submodules.moved(worktree)):
        return f"it has {count_of(count, 'uncommitted file')}"
    if changed := submodules.with_changes(worktree):
        return f"it has uncommitted files in {some_of(changed)}"
    if worktree.merging():
        return "it is in the middle of a merge"
    base, tip = worktree.base()
    head = worktree.head()
    if history.landed_in(worktree.git, head, tip) is None:
        ahead = history.commits(worktree.git, [head], [tip], "--no-merges")
        return f"it has {count_of(len(ahead) or 1, 'commit')} that {base} lacks"
    return None
