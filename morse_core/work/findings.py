"""Asks git what each worktree has changed and what has landed, and tells the room."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import MorseError
from morse_core.git import committing, diffs, history, submodules, worktrees
from morse_core.git.program import Git
from morse_core.git.repository import Repository
from morse_core.git.worktrees import Worktree
from morse_core.service import credentials
from morse_core.text import storable
from morse_core.types.code import Changes, Finding, Overlap, TaskCode
from morse_core.work.project import Project


class Comparison(NamedTuple):
    """The two sides of the diff that landing a commit would bring."""

    old: str
    new: str
    conflicts: tuple[str, ...] | None


async def refresh(project: Project) -> bool:
    """Tells the room of work that was merged or committed by hand. Returns whether git was asked.

    It starts git only if a branch has moved since the last time. It goes with looking, so it does
    nothing for an agent, and gives up without a word if git or the room cannot be used.
    """
    repository = project.find_repository()
    if repository is None or project.room.settings.agent:
        return False
    with suppress(MorseError, OSError):
        whose = credentials.digest(f"{project.room.path} {project.room.given_name}")[:16]
        record, now = (
            repository.own_folder / f"seen-{whose}",
            credentials.digest(repository.fingerprint()),
        )
        if record.exists() and record.read_text() == now:
            return False
        if not (
            worktrees.every(repository)
            or await project.room.queries.code()
            or await project.room.queries.bases()
        ):
            return False
        await record_landings(project, repository)
        await _record_moved_worktrees(project, repository)
        credentials.write_secret(record, now)
    return True


async def record_landings(project: Project, repository: Repository) -> None:
    """Finds which tasks have landed, or have been dropped again, and tells the room."""
    queries = project.room.queries
    bases = await queries.bases()
    dropped = await asyncio.to_thread(_dropped, repository, bases)
    known = await queries.code(landed_in=dropped)
    findings = await asyncio.to_thread(_findings, repository, known)
    if findings:
        await project.room.maintenance.record_findings(findings)


async def measure_all(project: Project, *, record: bool) -> list[Changes]:
    """Returns every worktree's changes as they are now. With `record`, it also tells the room."""
    repository = project.repository()
    found = await _measure(worktrees.every(repository), {})
    found = await asyncio.to_thread(_with_overlaps, repository.git, found, found)
    if record:
        await project.room.maintenance.record_changes(found, [])
    return found


async def record_own(project: Project, agent: str) -> None:
    """Tells the room of an agent's changes at the end of its turn, if it is in its own worktree."""
    if (worktree := project.own_worktree(agent)) and (found := await _measure([worktree], {})):
        known = await project.room.queries.changes()
        (own,) = await asyncio.to_thread(_with_overlaps, worktree.repository.git, found, known)
        if own not in known:
            await project.room.turns(agent).record_changes(own)


def base_of(repository: Repository, task: TaskCode) -> str:
    """Returns the base of the worktree that a task came from, or else the person's branch."""
    worktree = worktrees.find(repository, task.branch.removeprefix(names.BRANCH_PREFIX))
    return worktree.base()[0] if worktree else repository.current_branch() or ""


def compare(git: Git, base_tip: str, commit: str) -> Comparison:
    """Returns the diff that merging would make, or if it conflicts, the commit's own changes."""
    fork = history.fork_point(git, base_tip, commit)
    if fork in (base_tip, commit):
        return Comparison(base_tip, base_tip if fork == commit else commit, ())
    trial = history.try_merge(git, base_tip, commit)
    if trial and not trial.conflicts:
        return Comparison(base_tip, trial.tree, ())
    return Comparison(fork or base_tip, commit, trial.conflicts if trial else None)


def compare_worktree(git: Git, base_tip: str, head: str, snapshot: str) -> Comparison:
    """Does as `compare`, but leaves out commits that were squashed and have been edited since."""
    found = compare(git, base_tip, snapshot)
    if (
        found.conflicts != ()
        and not history.contains(git, base_tip, head)
        and history.landed_in(git, head, base_tip)
    ):
        return Comparison(head, snapshot, ())
    return found


def _dropped(repository: Repository, bases: Iterable[str]) -> list[str]:
    tips = ((base, repository.tip(base)) for base in bases)
    return [one for base, tip in tips if tip for one in history.dropped(repository.git, base, tip)][
        : limits.HISTORY
    ]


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


async def _record_moved_worktrees(project: Project, repository: Repository) -> None:
    known = await project.room.queries.changes()
    found = await _measure(
        worktrees.every(repository), {names.key(one.agent): one for one in known}
    )
    # Behind a server, a worktree that is not here may be on another machine.
    others = [
        one for one in known if all(names.key(one.agent) != names.key(f.agent) for f in found)
    ]
    elsewhere, gone = (others, []) if project.room.url else ([], [one.agent for one in others])
    moved = [one for one in found if one not in known]
    if moved or gone:
        moved = await asyncio.to_thread(_with_overlaps, repository.git, moved, [*found, *elsewhere])
        await project.room.maintenance.record_changes(moved, gone)


async def _measure(some: Iterable[Worktree], known: Mapping[str, Changes]) -> list[Changes]:
    jobs = (asyncio.to_thread(_changes, one, known.get(names.key(one.name))) for one in some)
    return [changes for changes in await asyncio.gather(*jobs) if changes]


def _changes(worktree: Worktree, known: Changes | None) -> Changes | None:
    """Measures a worktree. If its HEAD is where `known` has it, its files are not read again."""
    if not (worktree.private / "index").exists() or not worktree.is_on_its_branch():
        return None
    git, head, (base, tip) = worktree.repository.git, worktree.head(), worktree.base()
    if known and known.head == head and (known.base, known.base_tip) == (base, tip):
        return known
    if known and known.head == head and history.has_commit(worktree.repository.git, known.snapshot):
        uncommitted, snapshot = known.uncommitted, known.snapshot
    else:
        status = worktree.status()
        uncommitted = len(status.paths) + len(submodules.moved(worktree))
        snapshot = committing.snapshot(worktree, status, "Uncommitted work")
    old, new, conflicts = compare_worktree(git, tip, head, snapshot)
    counts = diffs.counts(git, old, new) if old != new else []
    ahead = history.commits(git, [head], [tip], "--no-merges") if counts and old != head else []
    return Changes(
        agent=worktree.name,
        branch=worktree.branch,
        base=storable(base),
        commits=len(ahead),
        uncommitted=uncommitted,
        added=sum(count.added or 0 for count in counts),
        removed=sum(count.removed or 0 for count in counts),
        file_count=len(counts),
        files=_listed(path for count in counts for path in (count.old_path, count.path)),
        base_conflicts=conflicts and _listed(conflicts),
        head=head,
        base_tip=tip,
        snapshot=snapshot,
    )


def _with_overlaps(
    git: Git, measured: Sequence[Changes], everyone: Sequence[Changes]
) -> list[Changes]:
    pairs: dict[frozenset[str], Overlap | None] = {}

    def overlaps(own: Changes) -> Iterable[Overlap]:
        for other in everyone:
            if names.key(other.agent) != names.key(own.agent):
                pair = frozenset((own.agent, other.agent))
                pairs[pair] = pairs[pair] if pair in pairs else _overlap(git, own, other)
                if found := pairs[pair]:
                    yield found._replace(other=other.agent)

    return [own._replace(overlaps=tuple(overlaps(own))) for own in measured]


def _overlap(git: Git, own: Changes, other: Changes) -> Overlap | None:
    """Returns the files that each changed apart. What one merged from the other is no overlap."""
    shared = set(own.files) & set(other.files)
    if not shared:
        return None
    if not history.has_commit(git, other.snapshot):  # its worktree is on another machine
        return Overlap(other.agent, _listed(shared), None)
    fork = history.fork_point(git, own.snapshot, other.snapshot)
    for side in (own, other) if fork else ():
        shared &= set(map(storable, history.changed_paths(git, fork or "", side.snapshot)))
    if not shared:
        return None
    trial = history.try_merge(git, own.snapshot, other.snapshot)
    conflicting = trial and _listed(shared & set(map(storable, trial.conflicts)))
    return Overlap(other.agent, _listed(shared), conflicting)


def _listed(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(storable, paths)))[: limits.EDITED_FILES])
