"""Turns what a person named for landing into pieces of work, and refuses any that must not land."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from morse_core import names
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


class Piece(NamedTuple):
    """A commit to land: a task's, or the tip of an agent's branch."""

    commit: str
    base: str
    agent: str | None
    task: TaskCode | None

    @property
    def label(self) -> str:
        return f"task {self.task.id}" if self.task else f"{self.agent}'s branch"

    def result(self, outcome: LandingOutcome, text: str, commit: str | None = None) -> Landing:
        """Returns its result. `text` goes on from the piece's name, as in "landed on main"."""
        sentence = f"{self.label.capitalize() if self.task else self.label} {text}"
        return Landing(self.task.id if self.task else None, self.agent, outcome, sentence, commit)


class Selection(NamedTuple):
    """The work that is to land, oldest first, and the results of what is not."""

    pieces: list[Piece]
    needs: dict[Piece, set[Piece]]
    """Each piece with every piece that must land with it or before it."""
    brings: dict[Piece, set[str]]
    results: list[Landing]


async def select(project: Project, targets: Sequence[Target] | None, onto: str | None) -> Selection:
    """Returns what landing the targets would merge. `None` means all the finished work."""
    repository, ids = project.repository(), [one for one in targets or () if isinstance(one, int)]
    known = await project.room.queries.code(ids=ids)
    named = [task for task in known if task.id in ids or (targets is None and task.awaits_review)]
    for task_id in ids:
        await _check_is_finished(
            project, task_id, next((t for t in named if t.id == task_id), None)
        )
    branches = [
        await asyncio.to_thread(_branch, project, one)
        for one in targets or ()
        if isinstance(one, str)
    ]
    named += [
        task
        for task in known
        if task not in named
        and any(task.branch == names.branch_of(b.agent or "") for b in branches)
    ]
    return await asyncio.to_thread(_select, repository, named, branches, known, onto)


async def _check_is_finished(project: Project, task_id: int, code: TaskCode | None) -> None:
    if code is None or code.state not in ("done", "cancelled"):
        task = await project.room.queries.task(task_id)
        why = "has no commit" if task.state == "done" else "only a finished task can land"
        raise InputError(
            f"Task {task_id} is {describe_state(task)}, and {why}. Nothing was changed."
        )


def _branch(project: Project, name: str) -> Piece:
    repository = project.repository()
    try:
        worktree = project.worktree(name)
        name, base = worktree.name, worktree.base()[0]
    except NotFoundError:
        name, base = names.agent_name(name), repository.current_branch() or ""
        if repository.tip(names.branch_of(name)) is None:
            raise
    return Piece(repository.required_tip(names.branch_of(name)), base, name, None)


def _select(
    repository: Repository,
    named: list[TaskCode],
    branches: list[Piece],
    known: list[TaskCode],
    onto: str | None,
) -> Selection:
    finished = sorted(
        (t for t in named if t.commit and t.state == "done"), key=lambda task: task.changed_at
    )
    pieces = [
        Piece(task.commit or "", task.base or findings.base_of(repository, task), task.owner, task)
        for task in finished
    ]
    pieces += [
        branch
        for branch in dict.fromkeys(branches)
        if all(p.commit != branch.commit for p in pieces)
    ]
    pieces = [piece._replace(base=onto or piece.base) for piece in pieces]
    tips = {base: repository.required_tip(base) for base in {piece.base for piece in pieces}}
    results, brings = [], {}
    for piece in pieces:
        if piece.task and not history.has_commit(repository.git, piece.commit):
            results.append(
                Landing(piece.task.id, piece.agent, "refused", reviewing.not_here(piece.task))
            )
        elif landed_in := _landed_in(repository, piece, tips[piece.base]):
            results.append(
                piece.result("already landed", f"is on {one_line(piece.base)} already.", landed_in)
            )
        else:
            brings[piece] = set(history.commits(repository.git, [piece.commit], [tips[piece.base]]))
    along = {piece: reviewing.brought_by(commits, known) for piece, commits in brings.items()}
    needs = rules.closures(
        {
            piece: {
                o
                for o in brings
                if o.base == piece.base and (o.task in along[piece] or o.commit in brings[piece])
            }
            for piece in brings
        }
    )
    former = {
        base: history.former_tips(repository.git, base) for base in {piece.base for piece in brings}
    }
    reasons = {
        piece: _unnamed([task for task in along[piece] if task not in named])
        or _dropped(
            repository,
            piece,
            [c for c in former[piece.base] if c in brings[piece]],
            pieces,
            tips[piece.base],
        )
        for piece in brings
    }
    allowed = []
    for piece in brings:
        blocker = next(
            (other for other in brings if other in needs[piece] and reasons[other]), None
        )
        if blocker is None:
            allowed.append(piece)
        else:
            results.append(
                piece.result(
                    "refused", reasons[piece] or f"builds on {blocker.label}, which cannot land."
                )
            )
    return Selection(allowed, needs, brings, results)


def _landed_in(repository: Repository, piece: Piece, tip: str) -> str | None:
    if piece.task and piece.task.base == piece.base and piece.task.compared_with == tip:
        return piece.task.landed_in  # git has just been asked
    return history.landed_in(repository.git, piece.commit, tip)


def _unnamed(tasks: Sequence[TaskCode]) -> str | None:
    if not tasks:
        return None
    listed = some_of([f"task {task.id}" + _why_unready(task) for task in tasks], 10)
    is_unfinished = any(task.state not in ("done", "cancelled") for task in tasks)
    remedy = (
        "Land them together once all are done."
        if is_unfinished
        else "Name them too, or land them first."
    )
    return f"would also bring {listed}, which you did not name. {remedy}"


def _why_unready(task: TaskCode) -> str:
    if task.state == "done":
        return "" if task.commit else " (discarded)"
    return " (cancelled)" if task.state == "cancelled" else " (sent back)"


def _dropped(
    repository: Repository, piece: Piece, former_tips: list[str], named: list[Piece], tip: str
) -> str | None:
    """Returns a refusal if the piece would bring back commits that the base once had."""
    git, own = repository.git, {one.commit for one in named}
    # After a rebase or an amend the commits are gone, but what they changed is still there.
    lost = [
        commit
        for commit in former_tips
        if commit not in own and not history.landed_in(git, commit, tip)
    ]
    if not lost:
        return None
    commits = history.commits(git, lost, [tip])
    listed = some_of(
        [f"`{one_line(history.describe(git, one), 70)}`" for one in commits[:5]], 5, len(commits)
    )
    return (
        f"would bring back commits that {one_line(piece.base)} has dropped: {listed}. Rebase "
        f"{names.branch_of(piece.agent or '')} by hand and land it by name, or run `morse discard "
        f"{piece.agent}`."
    )
