"""Keeps the room true to git: which tasks have landed, and what each worktree has changed."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from morse_core import limits, names
from morse_core.errors import MorseError, RefusedError
from morse_core.git import history, worktrees
from morse_core.git.repository import Repository
from morse_core.service import credentials
from morse_core.types.code import Changes, Finding, TaskCode
from morse_core.work import measuring
from morse_core.work.project import Project


async def refresh(project: Project) -> bool:
    """Tells the room of work that was merged or committed by hand. Returns whether git was asked.

    It starts git only if a branch has moved or a task has got a commit since the last time. It
    does nothing for an agent. Callers run it before a query, which must not fail on its account, so
    it gives up without a word if git or the room cannot be used.
    """
    repository = project.find_repository()
    if repository is None or project.room.settings.agent:
        return False
    with suppress(MorseError, OSError):
        queries = project.room.queries
        unlanded = await queries.code()
        # Branches, and the commits that git has yet to be asked about. Some may not be here.
        seen = {credentials.digest(repository.fingerprint())}
        seen |= {f"{t.id}:{t.commit}" for t in unlanded if t.commit and not t.compared_with}
        whose = credentials.digest(f"{project.room.path} {project.room.given_name}")[:16]
        record = repository.own_folder / f"seen-{whose}"
        if record.exists() and seen.issubset(record.read_text().split()):
            return False
        if not (unlanded or worktrees.every(repository) or await queries.bases()):
            return False
        await record_landings(project, repository)
        await _record_moved_worktrees(project, repository)
        credentials.write_secret(record, " ".join(seen))
    return True


async def record_landings(
    project: Project, repository: Repository, among: set[str] | None = None
) -> None:
    """Finds which tasks have landed, or have been dropped again, and tells the room.

    With `among`, it asks git only about the tasks that have work among those commits.
    """
    queries = project.room.queries
    bases = await queries.bases()
    dropped = await asyncio.to_thread(_dropped, repository, bases)
    known = await queries.code(landed_in=dropped)
    if among is not None:
        known = [task for task in known if among.intersection((task.commit, *task.earlier))]
    findings = await asyncio.to_thread(_findings, repository, known)
    if findings:
        await project.room.maintenance.record_findings(findings)


async def measure_all(project: Project, *, record: bool) -> measuring.Measured:
    """Returns every worktree's changes as they are now. With `record`, it also tells the room."""
    repository = project.repository()
    found, failures = await measuring.measure(worktrees.every(repository), {})
    found = await asyncio.to_thread(measuring.with_overlaps, repository.git, found, found)
    if record and found:
        with suppress(RefusedError):  # an agent's token may look, but records only its own
            await project.room.maintenance.record_changes(found, [])
    return measuring.Measured(found, failures)


async def record_own(project: Project, agent: str) -> None:
    """Tells the room of an agent's changes at the end of its turn, if it is in its own worktree."""
    worktree = project.own_worktree(agent)
    if worktree and (found := await asyncio.to_thread(measuring.measure_one, worktree)):
        git, known = worktree.repository.git, await project.room.queries.changes()
        (own,) = await asyncio.to_thread(measuring.with_overlaps, git, [found], known)
        if own not in known:
            await project.room.turns(agent).record_changes(own)


def base_of(repository: Repository, task: TaskCode) -> str:
    """Returns the base of the worktree that a task came from, or else the person's branch."""
    worktree = worktrees.find(repository, task.branch.removeprefix(names.BRANCH_PREFIX))
    return worktree.base()[0] if worktree else repository.current_branch() or ""


def _dropped(repository: Repository, bases: Iterable[str]) -> list[str]:
    """Returns the commits that these branches once had, and have lost to a reset or a rebase."""
    tips = ((base, repository.tip(base)) for base in bases)
    lost = [one for base, tip in tips if tip for one in history.dropped(repository.git, base, tip)]
    return lost[: limits.HISTORY]


def _findings(repository: Repository, known: Sequence[TaskCode]) -> list[Finding]:
    tip_of, found = cache(repository.tip), []
    for task in known:
        base = task.base if task.base and tip_of(task.base) else base_of(repository, task)
        tip = tip_of(base)
        is_news = tip != task.compared_with or base != task.base
        if task.commit and tip and is_news and history.has_commit(repository.git, task.commit):
            since = task.compared_with if not task.landed_in and base == task.base else None
            landed_in = history.landed_in(repository.git, task.commit, tip, since)
            found.append(Finding(task.id, task.commit, base, landed_in, tip))
    return found


def _is_unrelated(repository: Repository, known: Iterable[Changes]) -> bool:
    """Returns whether the room's worktrees were measured in another repository.

    `--room` opens a room from anywhere, and its worktrees must not then be taken for gone.
    """
    tips = {one.base_tip for one in known if one.base_tip}
    return bool(tips) and not any(history.has_commit(repository.git, tip) for tip in tips)


async def _record_moved_worktrees(project: Project, repository: Repository) -> None:
    known = {names.key(one.agent): one for one in await project.room.queries.changes()}
    if not project.room.url and await asyncio.to_thread(_is_unrelated, repository, known.values()):
        return
    found, failures = await measuring.measure(worktrees.every(repository), known)
    # A worktree that git cannot read is not gone, so it keeps its last figures.
    found += [known[key] for key in map(names.key, failures) if key in known]
    here = {names.key(one.agent) for one in found}
    others = [one for key, one in known.items() if key not in here]
    # Behind a server, a worktree that is not here may be on another machine.
    elsewhere, gone = (others, []) if project.room.url else ([], [one.agent for one in others])
    moved = [one for one in found if one not in known.values()]
    if moved or gone:
        git, everyone = repository.git, [*found, *elsewhere]
        moved = await asyncio.to_thread(measuring.with_overlaps, git, moved, everyone)
        await project.room.maintenance.record_changes(moved, gone)
