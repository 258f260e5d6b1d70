"""Gets the patch that a person reviews: a task's, or everything that an agent has changed."""

import asyncio
from collections.abc import Sequence

from morse_core import limits, names
from morse_core.errors import InputError, NotFoundError
from morse_core.git import committing, diffs, history
from morse_core.git.program import Git
from morse_core.git.repository import Repository
from morse_core.git.worktrees import Worktree
from morse_core.rules.tasks import describe_state
from morse_core.text import one_line, storable
from morse_core.types.code import FilePatch, Review, TaskCode
from morse_core.work import findings, measuring
from morse_core.work.project import Project, require_its_branch


async def of_task(project: Project, task_id: int) -> Review:
    """Returns the patch that landing a task would bring, or for a landed task, what it brought."""
    repository = project.repository()
    await findings.refresh(project)
    known = await project.room.queries.code(ids=[task_id])
    task = next((one for one in known if one.id == task_id and one.commit), None)
    if task is None:
        state = describe_state(await project.room.queries.task(task_id))
        raise NotFoundError(
            f"Task {task_id} is {state}, and has no commit. `morse diff` lists the worktrees."
        )
    git, commit = repository.git, task.commit or ""
    base = task.base or await asyncio.to_thread(findings.base_of, repository, task)
    if not await asyncio.to_thread(history.has_commit, git, commit):
        raise InputError(not_here(task))
    landed_in = task.landed_in or ""
    if await asyncio.to_thread(history.has_commit, git, landed_in):
        files = await _brought_in(project, base, commit, landed_in)
        return Review(task.owner or "", base, commit, task.id, (), (), tuple(files))
    return await asyncio.to_thread(_of_unlanded_task, repository, task, base, known)


async def of_agent(project: Project, name: str) -> Review:
    """Returns all that an agent's worktree has changed, committed or not."""
    worktree = project.worktree(name)
    await findings.refresh(project)
    return await asyncio.to_thread(_of_worktree, worktree, await project.room.queries.code())


async def awaiting(project: Project, name: str) -> Review:
    """Returns the agent's latest finished work that has not landed, or else all its changes."""
    await findings.refresh(project)
    known = await project.room.queries.code()
    own = [t for t in known if t.awaits_review and names.key(t.owner or "") == names.key(name)]
    latest = max(own, key=lambda task: task.finishing_order, default=None)
    return await (of_task(project, latest.id) if latest else of_agent(project, name))


def brought_by(brought: set[str], known: Sequence[TaskCode]) -> list[TaskCode]:
    """Returns the unlanded tasks that have work among these commits, oldest first."""
    unlanded = (task for task in known if not task.landed_in)
    return [task for task in unlanded if brought.intersection((task.commit, *task.earlier))]


def not_here(task: TaskCode) -> str:
    """Returns a sentence that says where to get a task's commit."""
    branch = one_line(task.branch)
    return (
        f"Task {task.id}'s commit is not in this repository. Fetch {task.owner}'s branch {branch}."
    )


def _of_unlanded_task(
    repository: Repository, task: TaskCode, base: str, known: Sequence[TaskCode]
) -> Review:
    git, commit, owner = repository.git, task.commit or "", task.owner or ""
    tip = repository.required_tip(base)
    old, new, conflicts = measuring.compare(git, tip, commit)
    brought = brought_by(set(history.commits(git, [commit], [tip])), known)
    others = tuple(one for one in brought if one.id != task.id)
    files = diffs.patches(git, old, new)
    return Review(owner, base, commit, task.id, others, _storable(conflicts), tuple(files))


async def _brought_in(project: Project, base: str, commit: str, landed_in: str) -> list[FilePatch]:
    """Returns the patches with which a task's commit reached the base."""
    git = project.repository().git
    # Work that changes nothing counts as landed at the base's tip, which is someone else's commit.
    if await asyncio.to_thread(_changes_nothing, git, commit, landed_in):
        return []
    start = await asyncio.to_thread(history.before_landing, git, base, commit, landed_in)
    # One fast-forward or rebase may bring several tasks. Each begins where the one before it ends.
    arrived = await asyncio.to_thread(history.commits, git, [landed_in], [start], "--ancestry-path")
    between = [one for one in arrived if one != landed_in][: limits.HISTORY]
    ends = {task.landed_in for task in await project.room.queries.code(landed_in=between)}
    start = next((one for one in between if one in ends), start)
    return await asyncio.to_thread(diffs.patches, git, start, landed_in)


def _changes_nothing(git: Git, commit: str, landed_in: str) -> bool:
    fork = history.fork_point(git, commit, landed_in)
    return bool(fork and fork != commit and not history.changed_paths(git, fork, commit))


def _of_worktree(worktree: Worktree, known: Sequence[TaskCode]) -> Review:
    require_its_branch(worktree)
    git, head, (base, tip) = worktree.repository.git, worktree.head(), worktree.base()
    snapshot = committing.snapshot(worktree, worktree.status(), "Uncommitted work")
    old, new, conflicts = measuring.compare_worktree(git, tip, head, snapshot)
    tasks = tuple(brought_by(set(history.commits(git, [head], [tip])), known))
    commit, files = head if snapshot == head else None, diffs.patches(git, old, new)
    return Review(worktree.name, base, commit, None, tasks, _storable(conflicts), tuple(files))


def _storable(paths: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return paths and tuple(map(storable, paths))
