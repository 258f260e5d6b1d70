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
from morse_core.types.code import Code, TaskCode
from morse_core.types.tasks import Finished, Task
from morse_core.work.project import Project

_NOT_MERGED_HERE = "{} not merged here. Merge with git if you need that code."


class _Source(NamedTuple):
    """A commit that the task needs in its worktree."""

    commit: str
    label: str


class _Merged(NamedTuple):
    conflicts: Sequence[str] = ()
    advice: Sequence[str] = ()
    sources: Sequence[_Source] = ()
    """What was merged, with or without conflicts."""


async def take(project: Project | None, me: MemberOperations, task_id: int | None) -> Task | None:
    """Takes a task, and merges the base and the tasks before it into the agent's worktree.

    Taking a task that is already the agent's commits its work so far, and merges what is left.
    """
    worktree = await _own_worktree(project, me)
    if project and worktree and task_id is not None:
        found = await project.room.queries.task(task_id)
        is_own = rules.is_in_hand(found, me.standing.name)
        if is_own and await asyncio.to_thread(_commit_if_behind, worktree, found):
            return await _with_code(worktree, found)
    task = await me.tasks.take(task_id)
    if task is None:
        return None
    if worktree:
        return await _with_code(worktree, task)
    if any(before.commit for before in task.builds_on):
        what = "Its commit and those in builds_on" if task.commit else "The commits in builds_on"
        return dataclasses.replace(task, advice=_NOT_MERGED_HERE.format(f"{what} are"))
    if task.commit:
        return dataclasses.replace(task, advice=_NOT_MERGED_HERE.format("Its earlier commit is"))
    return task


async def finish(
    project: Project | None, me: MemberOperations, task_id: int, note: str | None
) -> Finished:
    """Commits the agent's worktree under the task's title, and finishes the task with that."""
    worktree = await _own_worktree(project, me)
    if not (project and worktree):
        return await me.tasks.finish(task_id, note)
    task, name = await project.room.queries.task(task_id), me.standing.name
    rules.checked_note(note)
    # The room asks this too, but by then the files would be committed under the task's title.
    is_named = rules.is_only_addressee(task, name)
    actor = rules.Actor(name, is_person=False, may_take=False, is_only_addressee=is_named)
    if refusal := rules.refusal("done", task, actor):
        raise InputError(refusal)
    code = await asyncio.to_thread(_commit, worktree, task)
    advice = None
    before = {one.id for one in task.builds_on if one.commit and one.state == "done"}
    if code and before:
        unlanded = await project.room.queries.code()
        if redone := [one for one in unlanded if one.id in before and one.earlier]:
            code, advice = await asyncio.to_thread(_catch_up, worktree, task, redone)
    finished = await me.tasks.finish(task_id, note, code)
    if code:
        worktree.note(accounted=[code.commit])
    return dataclasses.replace(finished, task=dataclasses.replace(finished.task, advice=advice))


async def assign(
    project: Project | None, me: MemberOperations, task_id: int, to: Sequence[str]
) -> Task:
    """Gives a task to others, with what its owner has committed up to now."""
    work = None
    task = project and await project.room.queries.task(task_id)
    if project and task and task.owner and task.state == "taken":
        repository = project.find_repository()
        if worktree := repository and worktrees.find(repository, task.owner):
            work = await asyncio.to_thread(_own_work, worktree, task)
        else:  # its worktree is on another machine, which last told the room of it
            known = (one for one in await project.room.queries.changes() if one.agent == task.owner)
            work = next((Code(one.branch, one.head) for one in known if one.commits), None)
    return await me.tasks.assign(task_id, to, work)


async def _own_worktree(project: Project | None, me: MemberOperations) -> Worktree | None:
    if project is None or project.room.settings.is_operator(me.standing.name):
        return None
    worktree = project.own_worktree(me.standing.name)
    is_usable = worktree is not None and await asyncio.to_thread(worktree.is_on_its_branch)
    return worktree if is_usable else None


async def _with_code(worktree: Worktree, task: Task) -> Task:
    try:
        merged = await asyncio.to_thread(_merge, worktree, task)
    except (InputError, OSError) as error:
        remedy = f"Mend that, and {_again(task)}."
        if isinstance(error, GitError) and error.is_forbidden:
            sources = await asyncio.to_thread(_sources, worktree, task)
            remedy = f"Merge with git yourself: {' '.join(one.commit for one in sources)}."
        said = f"The task is yours, but its code is not all merged. {error} {remedy}"
        merged = _Merged(advice=[said])
    return dataclasses.replace(
        task,
        merged=tuple(source.label for source in merged.sources),
        conflicts=tuple(merged.conflicts),
        advice=" ".join(merged.advice) or None,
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
    """Returns the sources that are still to be merged, and those that this repository lacks."""
    git, (base, *others) = worktree.git, _sources(worktree, task)
    wanted, absent = [] if history.contains(git, "HEAD", base.commit) else [base], []
    for source in others:
        if not history.has_commit(git, source.commit):
            absent.append(source)
        elif not history.contains(git, "HEAD", source.commit):
            # What has landed comes with the base. If it was squashed, its commit would conflict.
            wanted += [] if history.landed_in(git, source.commit, base.commit) else [source]
    return wanted, absent


def _commit_if_behind(worktree: Worktree, task: Task) -> bool:
    with worktree.held() as held:
        if is_behind := bool(_lacking(held, task)[0]):
            committing.commit_all(held, task.title)
    return is_behind


def _merge(worktree: Worktree, task: Task) -> _Merged:
    with worktree.held() as held:
        status, again, advice = held.status(), _again(task), []
        is_clean = not (status.paths or held.merging() or submodules.moved(held))
        moved_to = _restart_if_landed(held) if is_clean else []
        wanted, absent = _lacking(held, task)
        if absent:
            why = f"The code of {_labels(absent)} is not in this repository."
            advice.append(f"{why} Fetch its owner's branch, then {again}.")
        if not is_clean:
            if wanted:
                why = f"Your worktree has uncommitted changes, so {_labels(wanted)} was not merged."
                advice.append(f"{why} To commit them and merge, {again}.")
            return _Merged(list(status.unmerged), advice)
        conflicts, left = _merge_each(held, task, wanted)
        if conflicts:
            then = f"{again}, to merge {_labels(left)}" if left else "carry on: done commits it"
            advice.append(f"Edit the files in conflicts, then {then}. You need no git.")
        elif behind := submodules.follow(held):
            advice.append(f"To update {some_of(behind)}, run: git submodule update --init")
        return _Merged(conflicts, advice, moved_to + [one for one in wanted if one not in left])


def _again(task: Task) -> str:
    return f"take task {task.id} again"


def _labels(sources: Sequence[_Source]) -> str:
    return some_of([source.label for source in sources])


def _restart_if_landed(worktree: Worktree) -> list[_Source]:
    """Moves a worktree whose work has all landed to its base's tip. Returns the base if it did."""
    head, (base, tip) = worktree.head(), worktree.base()
    if head == tip or not history.landed_in(worktree.git, head, tip):
        return []
    merging.restart(worktree, tip)
    worktree.note(accounted=[])
    return [_Source(tip, base)]


def _merge_each(
    worktree: Worktree, task: Task, wanted: list[_Source]
) -> tuple[list[str], list[_Source]]:
    """Merges the sources. Returns the files in conflict, and the sources that must wait for them.

    Only one merge can stand unfinished, so those that conflict are put off until the last.
    """
    queue, put_off = list(wanted), set[_Source]()
    while queue:
        source = queue.pop(0)
        fork = history.fork_point(worktree.git, "HEAD", source.commit)
        merging.check_way_is_clear(worktree.git, fork or "HEAD", source.commit)
        conflicts = merging.merge(worktree, source.commit, f"Merge {source.label}")
        if conflicts and not put_off.issuperset(queue):
            merging.abort(worktree)
            put_off.add(source)
            queue.append(source)
            continue
        if any(before.commit == source.commit for before in task.builds_on):
            worktree.note(accounted=[*worktree.notes.accounted, source.commit])
        if conflicts:
            worktree.note(conflicts=conflicts, sides=[worktree.head(), source.commit])
            worktree.note(unmarked=[p for p in conflicts if not merging.has_markers(worktree, p)])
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
        head = held.head()
        # A task that was sent back needs the merges that brought it up to date, too.
        if is_new or (task.commit and not history.contains(held.git, held.base()[1], head)):
            return Code(held.branch, head)
        return _own_work(held, task)


def _catch_up(worktree: Worktree, task: Task, redone: list[TaskCode]) -> tuple[Code, str | None]:
    """Merges each redone task of which a committed worktree has only an earlier version.

    Otherwise the task would bring back what a reviewer had sent back. Returns the task's code, and
    what to tell the agent.
    """
    with worktree.held() as held:
        git = held.git
        outdated = {
            one.commit
            for one in redone
            for old in one.earlier
            if history.has_commit(git, old) and history.contains(git, "HEAD", old)
        }
        wanted = [source for source in _lacking(held, task)[0] if source.commit in outdated]
        news = f"Since you took this, the work of {_labels(wanted)} was redone" if wanted else None
        try:
            conflicts, _ = _merge_each(held, task, wanted)
        except (InputError, OSError) as error:
            return Code(held.branch, held.head()), f"{news}, but could not be merged. {error}"
        if conflicts:
            raise InputError(
                f"{news}, and now conflicts with your work in {some_of(conflicts)}. "
                f"Edit those files, and finish task {task.id} again. You need no git."
            )
        return Code(held.branch, held.head()), news and f"{news}. It is merged into your commit."


def _own_work(worktree: Worktree, task: Task) -> Code | None:
    """Returns the branch's tip, if it has work that is neither the base's nor another task's."""
    git, head = worktree.repository.git, worktree.repository.tip(worktree.branch)
    if head is None:
        return None
    before = (one.commit for one in task.builds_on if one.commit)
    others = [worktree.base()[1], *worktree.notes.accounted, *before]
    has_work = history.commits(git, [head], others, "--no-merges") or any(
        history.settles_conflict(git, merge) for merge in history.commits(git, [head], others)
    )
    return Code(worktree.branch, head) if has_work else None
