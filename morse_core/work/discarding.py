"""Throws an agent's work away, having saved all of it under a ref."""

import asyncio
import itertools
import time

from morse_core import names
from morse_core.git import committing, merging, submodules
from morse_core.git.worktrees import Worktree
from morse_core.service.interfaces import MemberOperations
from morse_core.types.code import Discarded
from morse_core.work import findings
from morse_core.work.project import Project, require_its_branch

SAVED_UNDER = "refs/morse/discarded"


async def discard(project: Project, me: MemberOperations, name: str) -> Discarded:
    """Saves an agent's branch and uncommitted work, and restarts its worktree from the base."""
    names.check_is_person("discard work", me.standing.name, project.room.settings.operator)
    worktree = project.worktree(name)
    # This also shows that the room can be reached, before anything is changed.
    await findings.record_landings(project, worktree.repository)
    saved_as, base = await asyncio.to_thread(_save_and_restart, worktree)
    tasks = await me.operator.discard(worktree.name, base)
    await findings.record_own(project._replace(folder=worktree.path), worktree.name)
    return Discarded(worktree.name, saved_as, tuple(tasks))


def _save_and_restart(worktree: Worktree) -> tuple[str, str]:
    with worktree.held() as held:
        require_its_branch(held)
        git, (base, tip) = held.git, held.base()
        saved = committing.snapshot(
            held, held.status(), f"Discarded work of {held.name}", whole=True
        )
        # What the snapshot holds may be overwritten, since it is saved. An ignored file may not.
        merging.check_way_is_clear(git, saved, tip)
        saved_as = _save(held, saved)
        for submodule in submodules.declared(held):
            if submodule.head():  # its commits would otherwise be on no branch
                submodule.git.attempt("update-ref", saved_as, "HEAD")
        git.run("read-tree", "--reset", saved)  # so that the reset removes the new files too
        git.run("reset", "--quiet", "--hard", tip)
        held.note(accounted=[])
        held.forget_conflicts()
        submodules.follow(held)
    return saved_as, base


def _save(worktree: Worktree, commit: str) -> str:
    """Makes a ref that no earlier discard has, and returns its name."""
    stem = f"{SAVED_UNDER}/{worktree.name}/{time.strftime('%Y%m%d-%H%M%S')}"
    refs = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
    ref = next(one for one in refs if worktree.git.attempt("show-ref", "--verify", one).returncode)
    worktree.git.run("update-ref", ref, commit, "")
    return ref
