"""Makes a task carry its code: `take` merges what it builds on, and `done` commits it.

An agent in a sandbox thus never needs git. Outside the worktree that morse made for the agent,
nothing is merged or committed.
"""

import asyncio
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from morse_core.errors import InputError
from morse_core.git import committing, history, merging, submodules, worktrees
from morse_core.git.program import GitError
from morse_core.git.worktrees import Worktree
from morse_core.rules import tasks as rules
from morse_core.service.interfaces import MemberOperations
from morse_core.text import some_of
from morse_core.types.code import Code
from morse_core.types.tasks import Finished, Task
from morse_core.work.project import Project

_NOT_MERGED_HERE = (
    "The commits in builds_on are not merged here. Merge them if you need their code."
)


class _Source(NamedTuple):
    """A commit that the task needs in its worktree."""

    commit: str
    label: str


class _Merged(NamedTuple):
    conflicts: Sequence[str] = ()
    advice: Sequence[str] = ()


async def take(project: Project | None, me: MemberOperations, task_id: int | None) -> Task | None:
    """Takes a task, and merges the base and the tasks before it into the agent's worktree.

    Taking a task that is already the agent's commits its work so far, and merges what is left.
    """
    worktree = await _own_worktree(project, me)
    if project and worktree and task_id is not None:
        found = await project.room.queries.task(task_id)
        is_own = found.state == "taken" and found.owner == me.standing.name
        if is_own and await asyncio.to_thread(_commit_if_behind, worktree, found):
            return await _with_code(worktree, found)
    task = await me.tasks.take(task_id)
    if task and worktree:
        return await _with_code(worktree, task)
    if task and task.commit:
        return dataclasses.replace(
            task, advice="Its commit has the earlier work, which is not merged here."
        )
    if task and any(before.commit for before in task.builds_on):
        return dataclasses.replace(task, advice=_NOT_MERGED_HERE)
    return task


async def finish(
    project: Project | None, me: MemberOperations, task_id: int, note: str | None
) -> Finished:
    """Commits the agent's worktree under the task's title, and finishes the task with
    that commit.
    """
    worktree = await _own_worktree(project, me)
    if not (project and worktree):
        return await me.tasks.finish(task_id, note)
    task, name = await project.room.queries.task(task_id), me.standing.name
    rules.checked_note(note)
    # The room asks this too, but by then the files would be committed under the task's title.
    if refusal := rules.refusal("done", task, rules.Actor(name, False, False, task.to == (name,))):
        raise InputError(refusal)
    code = await asyncio.to_thread(_commit, worktree, task)
    finished = await me.tasks.finish(task_id, note, code)
    if code:
        worktree.note(accounted=[code.commit])
    return finished


async def assign(
    project: Project | None, me: MemberOperations, task_id: int, to: Sequence[str]
) -> Task:
    """Gives a task to others, with what its owner has committed up to now."""
    work = None
    if project and (owner := (await project.room.queries.task(task_id)).owner):
        repository = project.find_repository()
        if worktree := repository and worktrees.find(repository, owner):
            work = await asyncio.to_thread(_own_work, worktree)
        else:  # its worktree is on another machine, which last told the room of it
            known = (one for one in await project.room.queries.changes() if one.agent == owner)
            work = next((Code(one.branch, one.head) for one in known if one.commits), None)
    return await me.tasks.assign(task_id, to, work)


async def _own_worktree(project: Project | None, me: MemberOperations) -> Worktree | None:
    if project is None or project.room.settings.is_operator(me.standing.name):
        return None
    worktree = project.own_worktree(me.standing.name)
    is_usable = worktree is not None and await asyncio.to_thread(worktree.is_on_its_branch)
    return worktree if is_usable else None


async def _with_code(worktree: Worktree, task: Task) -> Task:
    again = f"take task {task.id} again"
    try:
        merged = await asyncio.to_thread(_merge, worktree, task)
    except (InputError, OSError) as error:
        is_forbidden = isinstance(error, GitError) and error.is_forbidden
        wanted = (
            " ".join(source.commit for source in _sources(worktree, task)) if is_forbidden else ""
        )
        remedy = (
            f"Merge with git yourself: {wanted}." if is_forbidden else f"Mend that, and {again}."
        )
        merged = _Merged(
            advice=[f"The task is yours, but its code is not all merged. {error} {remedy}"]
        )
    return dataclasses.replace(
        task, conflicts=tuple(merged.conflicts), advice=" ".join(merged.advice) or None
    )


def _sources(worktree: Worktree, task: Task) -> list[_Source]:
    """Returns the base's tip, the task's own earlier work, and the work of the tasks before it."""
    base, tip = worktree.base()
    found = [_Source(tip, base)]
    found += [_Source(task.commit, f"the earlier work on task {task.id}")] if task.commit else []
    return found + [
        _Source(before.commit, f"task {before.id}") for before in task.builds_on if before.commit
    ]


def _lacking(worktree: Worktree, task: Task) -> tuple[list[_Source], list[_Source]]:
    """Returns the sources that are still to be merged, and those that are not in this
    repository.
    """
    git, (base, *others) = worktree.git, _sources(worktree, task)
    absent = [
        source
        for source in others
        if not history.has_commit(worktree.repository.git, source.commit)
    ]
    wanted = [
        s
        for s in (base, *others)
        if s not in absent and not history.contains(git, "HEAD", s.commit)
    ]
    # What has landed comes with the base. If it was squashed, its own commit would conflict.
    return [
        s for s in wanted if s is base or not history.landed_in(git, s.commit, base.commit)
    ], absent


def _commit_if_behind(worktree: Worktree, task: Task) -> bool:
    with worktree.held() as held:
        if is_behind := bool(_lacking(held, task)[0]):
            committing.commit_all(held, task.title)
    return is_behind


def _merge(worktree: Worktree, task: Task) -> _Merged:
    with worktree.held() as held:
        status, again = held.status(), f"take task {task.id} again"
        is_clean = not (status.paths or held.merging() or submodules.moved(held))
        if is_clean:
            _restart_if_landed(held)
        wanted, absent = _lacking(held, task)
        advice = [
            f"The code of {s.label} is not in this repository: fetch its branch, then {again}."
            for s in absent
        ]
        if wanted and not is_clean:
            what = some_of([source.label for source in wanted])
            why = f"Your worktree has uncommitted changes, so {what} was not merged."
            return _Merged(
                list(status.unmerged), [*advice, f"{why} To commit them and merge, {again}."]
            )
        conflicts, left = _merge_each(held, task, wanted)
        if conflicts:
            then = (
                f"{again}, to merge {some_of([s.label for s in left])}"
                if left
                else "carry on: done commits it"
            )
            advice.append(
                f"Mend the files in conflicts by editing them, then {then}. You need no git."
            )
        elif is_clean and (behind := submodules.follow(held)):
            advice.append(f"To update {some_of(behind)}, run: git submodule update --init")
        return _Merged(conflicts, advice)


def _restart_if_landed(worktree: Worktree) -> None:
    head, (_, tip) = worktree.head(), worktree.base()
    if head != tip and history.landed_in(worktree.git, head, tip):
        merging.restart(worktree, tip)
        worktree.note(accounted=[])


def _merge_each(
    worktree: Worktree, task: Task, wanted: list[_Source]
) -> tuple[list[str], list[_Source]]:
    """Merges the sources. Returns the files in conflict, and the sources that must wait for them.

    Only one merge can stand unfinished, so those that conflict are put off until the last.
    """
    queue, put_off = list(wanted), set[_Source]()
    while queue:
        source = queue.pop(0)
        merging.check_way_is_clear(
            worktree.git,
            history.fork_point(worktree.git, "HEAD", source.commit) or "HEAD",
            source.commit,
        )
        conflicts = merging.merge(worktree, source.commit, f"Merge {source.label}")
        if conflicts and not put_off.issuperset(queue):
            merging.abort(worktree)
            put_off.add(source)
            queue.append(source)
            continue
        if any(before.commit == source.commit for before in task.builds_on):
            worktree.note(accounted=[*worktree.notes.accounted, source.commit])
        if conflicts:
            unmarked = [path for path in conflicts if not merging.has_markers(worktree, path)]
            worktree.note(conflicts=conflicts, unmarked=unmarked)
            return conflicts, queue
    return [], []


def _commit(worktree: Worktree, task: Task) -> Code | None:
    """Commits the worktree. Returns the task's code, or `None` if its owner changed nothing."""
    with worktree.held() as held:
        try:
            is_new = committing.commit_all(held, task.title)
        except GitError as error:
            if not error.is_forbidden:
                raise
            raise InputError(
                "A sandbox keeps morse from git here, so the task is not finished. Commit your "
                f"changes yourself (git add -A && git commit), and finish task {task.id} again."
            ) from None
        return Code(held.branch, held.head()) if is_new or task.commit else _own_work(held)


def _own_work(worktree: Worktree) -> Code | None:
    """Returns the branch's tip, if it has commits that are neither the base's nor
    another task's.
    """
    head, others = worktree.repository.required_tip(worktree.branch), worktree.notes.accounted
    own = history.commits(
        worktree.repository.git, [head], [worktree.base()[1], *others], "--no-merges"
    )
    return Code(worktree.branch, head) if own else None
