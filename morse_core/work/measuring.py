"""Asks git what a worktree has changed, and what of that would conflict."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.git import committing, diffs, history, submodules
from morse_core.git.program import Git
from morse_core.git.worktrees import Worktree
from morse_core.text import one_line, storable
from morse_core.types.code import Changes, Overlap


class Comparison(NamedTuple):
    """The two sides of the diff that landing a commit would bring."""

    old: str
    new: str
    conflicts: tuple[str, ...] | None


class Measured(NamedTuple):
    """The changes of the worktrees that git could read, and why it could not read the others."""

    changes: list[Changes]
    failures: dict[str, str]
    """A sentence that names the worktree and the cause, by its agent's name."""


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
    """Returns the diff that merging a worktree's snapshot would make.

    If its commits were squashed onto the base and edited since, only the uncommitted work counts.
    """
    found = compare(git, base_tip, snapshot)
    may_be_squashed = found.conflicts != () and not history.contains(git, base_tip, head)
    if may_be_squashed and history.landed_in(git, head, base_tip):
        return Comparison(head, snapshot, ())
    return found


async def measure(some: Iterable[Worktree], known: Mapping[str, Changes]) -> Measured:
    """Measures each worktree that is on its branch, without overlaps. A failure stops no other."""
    failures = {}

    async def attempt(worktree: Worktree) -> Changes | None:
        name = worktree.name
        try:
            return await asyncio.to_thread(measure_one, worktree, known.get(names.key(name)))
        except (InputError, OSError) as error:
            failures[name] = one_line(f"{name}'s worktree could not be read: {error}")
            return None

    found = await asyncio.gather(*map(attempt, some))
    return Measured([changes for changes in found if changes], dict(sorted(failures.items())))


def measure_one(worktree: Worktree, known: Changes | None = None) -> Changes | None:
    """Measures a worktree. If its HEAD is where `known` has it, its files are not read again."""
    if not (worktree.private / "index").exists() or not worktree.is_on_its_branch():
        return None
    git, head, (base, tip) = worktree.repository.git, worktree.head(), worktree.base()
    if known and known.head == head and (known.base, known.base_tip) == (base, tip):
        return known
    if known and known.head == head and history.has_commit(git, known.snapshot):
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


def with_overlaps(
    git: Git, measured: Sequence[Changes], everyone: Sequence[Changes]
) -> list[Changes]:
    """Returns the measured changes, each with its overlaps with everyone else's."""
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
