"""Turns what a person named for landing into pieces of work, and refuses any that must not land."""

import asyncio
import itertools
from collections.abc import Sequence, Set
from functools import cache, partial
from typing import NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError, NotFoundError
from morse_core.git import history
from morse_core.git.repository import Repository
from morse_core.rules import landing as rules
from morse_core.rules.tasks import describe_state
from morse_core.text import one_line, some_of
from morse_core.types.code import Landing, LandingOutcome, TaskCode
from morse_core.work import findings, reviewing
from morse_core.work.project import Project

Target = int | str
"""A task's id, or an agent's name."""

_DROPPED_LISTED = 5


class Piece(NamedTuple):
    """A commit to land: a task's, or the tip of an agent's branch."""

    commit: str
    base: str
    own_base: str
    """The base of the worktree that it came from, which differs from `base` under `--onto`."""
    agent: str | None
    task: TaskCode | None

    @property
    def label(self) -> str:
        return f"task {self.task.id}" if self.task else f"{self.agent}'s branch"

    def result(self, outcome: LandingOutcome, text: str, commit: str | None = None) -> Landing:
        """Returns its result. `text` goes on from the piece's name, as in "landed on main"."""
        sentence = f"{self.label.capitalize() if self.task else self.label} {text}"
        return Landing(self.task.id if self.task else None, self.agent, outcome, sentence, commit)


class Request(NamedTuple):
    """What the person named, fixed at the commits that it had then."""

    pieces: list[Piece]
    """The oldest comes first."""
    task_ids: set[int]
    """The tasks whose work may land, even a cancelled or discarded task that a piece brings."""


class Selection(NamedTuple):
    """The work that is to land, oldest first, and the results of what is not."""

    pieces: list[Piece]
    needs: dict[Piece, set[Piece]]
    """Each piece with every piece that must land with it or before it."""
    brings: dict[Piece, set[str]]
    """Each piece's commits that its base lacks."""
    tips: dict[str, str]
    """The commit of each base for which all this holds."""
    results: dict[Piece, Landing]

    def tops(self, group: Sequence[Piece]) -> list[Piece]:
        """Returns the pieces whose commits no other piece of the group contains."""
        beneath = {commit for one in group for commit in self.brings[one] - {one.commit}}
        return [piece for piece in group if piece.commit not in beneath]


async def resolve(project: Project, targets: Sequence[Target] | None, onto: str | None) -> Request:
    """Returns the work that the targets name. `None` names all the finished work."""
    if targets is None:
        await findings.record_landings(project, project.repository())
    ids = [one for one in targets or () if isinstance(one, int)]
    agents = [one for one in targets or () if isinstance(one, str)]
    known = await project.room.queries.code(ids=ids)
    named = [task for task in known if task.id in ids or (targets is None and task.awaits_review)]
    request = await asyncio.to_thread(_request, project, named, agents, known, onto)
    for task_id in ids:
        if task_id not in request.task_ids:
            task = await project.room.queries.task(task_id)
            why = "has no commit" if task.state == "done" else "only a finished task can land"
            raise InputError(
                f"Task {task_id} is {describe_state(task)}, and {why}. Nothing was changed."
            )
    return request


async def select(project: Project, request: Request) -> Selection:
    """Returns which of the requested pieces may land, with the bases as they are now."""
    repository = project.repository()
    commits = await asyncio.to_thread(_commits_of, repository, request.pieces)
    await findings.record_landings(project, repository, among=commits)
    elsewhere = await asyncio.to_thread(_only_on_own_bases, repository, request.pieces)
    known = await project.room.queries.code(landed_in=elsewhere)
    return await asyncio.to_thread(_select, repository, request, known)


def _request(
    project: Project,
    named: list[TaskCode],
    agents: list[str],
    known: list[TaskCode],
    onto: str | None,
) -> Request:
    repository = project.repository()
    branches = list(dict.fromkeys(_branch(project, name, onto) for name in agents))
    finished = {task for task in named if task.state == "done" and task.commit}
    task_ids = {task.id for task in finished}

    # A name stands for the agent's tasks too, as far as its branch still has their work.
    for branch in branches:
        commits = _commits_of(repository, [branch])
        for task in reviewing.brought_by(commits, known):
            if task.branch == names.branch_of(branch.agent or ""):
                task_ids.add(task.id)
                if task.state == "done" and task.commit in commits:
                    finished.add(task)

    oldest_first = sorted(finished, key=lambda task: task.finishing_order)
    pieces = [_task(repository, task, onto) for task in oldest_first]
    pieces += [one for one in branches if all(one.commit != piece.commit for piece in pieces)]

    # A cancelled or discarded task cannot land by itself, but naming it lets other work bring it.
    if ended := [t for t in named if t not in finished and t.state in ("done", "cancelled")]:
        task_ids |= {t.id for t in reviewing.brought_by(_commits_of(repository, pieces), ended)}
    return Request(pieces, task_ids)


def _task(repository: Repository, task: TaskCode, onto: str | None) -> Piece:
    base = task.base or findings.base_of(repository, task)
    return Piece(task.commit or "", onto or base, base, task.owner, task)


def _branch(project: Project, name: str, onto: str | None) -> Piece:
    repository = project.repository()
    try:
        worktree = project.worktree(name)
        name, base = worktree.name, worktree.base()[0]
    except NotFoundError:
        name, base = names.agent_name(name), repository.current_branch() or ""
        if repository.tip(names.branch_of(name)) is None:
            raise
    return Piece(repository.required_tip(names.branch_of(name)), onto or base, base, name, None)


def _commits_of(repository: Repository, pieces: Sequence[Piece]) -> set[str]:
    """Returns the commits that the pieces have and their bases lack."""
    found: set[str] = set()
    for base in {piece.base for piece in pieces}:
        heads = [piece.commit for piece in pieces if piece.base == base]
        found.update(history.commits(repository.git, heads, [f"refs/heads/{base}"]))
    return found


def _only_on_own_bases(repository: Repository, pieces: Sequence[Piece]) -> list[str]:
    """Returns the commits that the pieces' own bases have, and the base given by `--onto` lacks."""
    pairs = {(piece.own_base, piece.base) for piece in pieces if piece.own_base != piece.base}
    return [
        commit
        for own, other in pairs
        for commit in history.commits(
            repository.git, [f"refs/heads/{own}"], [repository.required_tip(other)]
        )
    ][: limits.HISTORY]


def _select(repository: Repository, request: Request, known: list[TaskCode]) -> Selection:
    tips = {base: repository.required_tip(base) for base in {p.base for p in request.pieces}}
    results, brings = {}, {}
    for piece in request.pieces:
        if result := _without_merging(repository, piece, tips[piece.base]):
            results[piece] = result
        else:
            brings[piece] = set(history.commits(repository.git, [piece.commit], [tips[piece.base]]))

    along = {piece: _tasks_among(brings[piece], known, piece.base) for piece in brings}
    needs = rules.closures({piece: _needs(piece, along[piece], brings) for piece in brings})

    former_tips = cache(partial(history.former_tips, repository.git))
    named_commits = {piece.commit for piece in request.pieces if piece.task}
    reasons = {}
    for piece in brings:
        unnamed = [task for task in along[piece] if task.id not in request.task_ids]
        once_on_base = brings[piece].intersection(former_tips(piece.base))
        if unnamed:
            reasons[piece] = _brings_unnamed(unnamed)
        elif dropped := _dropped(repository, once_on_base, named_commits, tips[piece.base]):
            reasons[piece] = _brings_dropped(repository, piece, dropped)

    for piece in brings:
        if blocker := next((other for other in reasons if other in needs[piece]), None):
            reason = reasons.get(piece, f"builds on {blocker.label}, which cannot land.")
            results[piece] = piece.result("refused", reason)
    allowed = [piece for piece in brings if piece not in results]
    return Selection(allowed, needs, brings, tips, results)


def _without_merging(repository: Repository, piece: Piece, tip: str) -> Landing | None:
    """Returns the result of a piece that is not in this repository, or is on its base already."""
    task = piece.task
    if task and (task.base, task.compared_with) == (piece.base, tip) and not task.landed_in:
        return None  # git has just been asked
    if task and not history.has_commit(repository.git, piece.commit):
        return Landing(task.id, piece.agent, "refused", reviewing.not_here(task))
    if landed_in := history.landed_in(repository.git, piece.commit, tip):
        return piece.result("already landed", f"is on {one_line(piece.base)} already.", landed_in)
    return None


def _tasks_among(commits: set[str], known: Sequence[TaskCode], base: str) -> list[TaskCode]:
    """Returns the tasks that have work among the commits, and have not landed on this base."""
    here = [task if task.base == base else task._replace(landed_in=None) for task in known]
    return reviewing.brought_by(commits, here)


def _needs(piece: Piece, along: Sequence[TaskCode], brings: dict[Piece, set[str]]) -> set[Piece]:
    """Returns the pieces of which this piece has the commit, or the commit of an earlier try."""
    task_ids = {task.id for task in along}
    return {
        other
        for other in brings
        if other.base == piece.base
        and (other.commit in brings[piece] or (other.task and other.task.id in task_ids))
    }


def _dropped(repository: Repository, former_tips: Set[str], named: Set[str], tip: str) -> list[str]:
    """Returns the first few commits of the base's former tips whose changes it no longer has.

    A commit that was only reworded or rebased is not among them, and nor is a named task's own.
    """
    git, tips = repository.git, former_tips - named
    commits = history.commits(git, tips, [tip], "--no-merges") if tips else []
    lost = (one for one in commits if one not in named and not history.landed_in(git, one, tip))
    return list(itertools.islice(lost, _DROPPED_LISTED + 1))


def _brings_unnamed(tasks: Sequence[TaskCode]) -> str:
    listed = some_of([f"task {task.id}" + _why_unready(task) for task in tasks], 10)
    if any(task.state not in ("done", "cancelled") for task in tasks):
        remedy = "Land them together once all are done."
    else:
        remedy = f"To land {'them' if len(tasks) > 1 else 'that'} too, name each task."
    return f"would also bring {listed}, which you did not name. {remedy}"


def _why_unready(task: TaskCode) -> str:
    if task.state == "done":
        return "" if task.commit else " (discarded)"
    return " (cancelled)" if task.state == "cancelled" else " (not finished)"


def _brings_dropped(repository: Repository, piece: Piece, commits: Sequence[str]) -> str:
    described = (history.describe(repository.git, one) for one in commits[:_DROPPED_LISTED])
    listed = ", ".join(f"`{one_line(text, 70)}`" for text in described)
    more = " and more" if len(commits) > _DROPPED_LISTED else ""
    return (
        f"would bring back commits that {one_line(piece.base)} has dropped: {listed}{more}. "
        f"Rebase {names.branch_of(piece.agent or '')} by hand and land it by name, or run "
        f"`morse discard {piece.agent}`."
    )
