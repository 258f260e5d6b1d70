"""Lands work: merges it in a scratch worktree, checks it there, and only then moves the base."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager

from morse_core import names
from morse_core.errors import InputError
from morse_core.git import diffs, fast_forward, history
from morse_core.git.repository import Repository, locked
from morse_core.rules import landing as rules
from morse_core.service.interfaces import MemberOperations
from morse_core.text import one_line, some_of
from morse_core.types.code import Finding, Landing, Progress
from morse_core.work import commands, selecting
from morse_core.work.project import Project
from morse_core.work.scratch import Rejection, Scratch
from morse_core.work.selecting import Piece, Request, Selection, Target
from morse_core.work.uninterrupted import to_the_end

_LOCK_POLL_SECONDS = 0.1
_SHORTEST_COMMIT_ID = 4


class _BaseMovedError(Exception):
    """Someone else moved the base, so what was selected, merged and checked no longer holds."""


async def land(
    project: Project,
    me: MemberOperations,
    targets: Sequence[Target] | None,
    *,
    onto: str | None = None,
    commit: str | None = None,
    yes: bool = False,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> list[Landing]:
    """Lands tasks and agents' branches, or with `None` all finished work, and returns the results.

    `onto` names another base, and `commit` refuses any other commit. Raises `UnapprovedError` if
    the person has not agreed to the present `setup` and `check`, as `yes` does. Cancelling is safe.
    """
    settings = project.room.settings
    names.check_is_person("land work", me.standing.name, settings.operator)
    if onto is not None and not onto.strip():
        raise InputError("--onto needs the name of a branch.")
    if commit is not None and len(commit := commit.strip().lower()) < _SHORTEST_COMMIT_ID:
        raise InputError("--commit needs at least four characters of a commit's id.")
    root = project.repository().root
    if yes:
        commands.approve(root, commands.read(root), settings)
    async with _turn(project.repository(), on_progress) as repository:
        if move := await to_the_end(fast_forward.finish_interrupted, repository):
            advice = await to_the_end(_submodule_advice, repository, move.base, move.old, move.new)
            text = f"Completed an earlier landing on {one_line(move.base)}.{advice}"
            on_progress(Progress("step", text))
        # The fleet file is read only now, since the landing before this one may have changed it.
        scratch = Scratch(repository, commands.read_approved(root, settings), settings, on_progress)
        request = await selecting.resolve(project, targets, onto)
        return await _Run(project, me, repository, scratch, commit, on_progress).land(request)


class _Run:
    """One `land`, while it holds the landing lock."""

    def __init__(
        self,
        project: Project,
        me: MemberOperations,
        repository: Repository,
        scratch: Scratch,
        only_commit: str | None,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._project, self._me, self._repository = project, me, repository
        self._scratch, self._only_commit, self._on_progress = scratch, only_commit, on_progress
        self._selection: Selection
        self._results: dict[Piece, Landing] = {}

    async def land(self, request: Request) -> list[Landing]:
        """Returns each piece's result. If a base moves meanwhile, it selects and merges again."""
        while True:
            failed = {one.task_id for one in self._results.values() if not one.has_landed}
            left = Request(self._without_result(request.pieces), request.task_ids - failed)
            self._selection = await selecting.select(self._project, left)
            self._results |= self._selection.results
            try:
                await self._land_selection()
            except _BaseMovedError as moved:
                self._step(f"{one_line(str(moved))} has moved, so the merge is made again.")
            else:
                return [self._results[piece] for piece in request.pieces]

    async def _land_selection(self) -> None:
        """Lands each group in one merge. If that fails, what its top builds on is tried first."""
        pieces, needs = self._selection.pieces, self._selection.needs
        if self._only_commit:
            if blocker := self._first_failed(list(self._results)):
                self._refuse(pieces, f"was to land with {blocker.label}, which cannot land.")
                return
            _check_is_only(self._only_commit, self._selection.tops(pieces))
        queue = rules.merges(pieces, needs)
        while queue:
            group = queue.pop(0)
            left, beneath = self._without_result(group), rules.beneath(group, needs)
            if blocker := self._first_failed(group):
                tops = [piece for piece in left if piece not in beneath]
                self._refuse(tops, f"builds on {blocker.label}, which did not land.")
                queue[:0] = rules.merges(beneath, needs) if tops else []
            elif left and (rejection := await self._try(left)):
                if self._without_result(beneath) and not self._only_commit:
                    self._step(f"That {rejection.summary}. Trying it in parts.")
                    queue[:0] = [*rules.merges(beneath, needs), group]
                else:
                    await self._send_back(left, rejection)

    async def _try(self, pieces: list[Piece]) -> Rejection | None:
        """Lands or refuses pieces together. If they are at fault, it returns why instead."""
        base = pieces[0].base
        try:
            outcome = await self._merge_and_check(pieces)
            if isinstance(outcome, Rejection):
                await self._require_unmoved(base)
                return outcome
            await self._require_still_offered(pieces)
            tip = self._selection.tips[base]
            if not await to_the_end(fast_forward.advance, self._repository, base, tip, outcome):
                raise _BaseMovedError(base)
        except InputError as error:
            await self._require_unmoved(base)
            self._refuse(pieces, f"did not land: {error}")
        else:
            await self._record(pieces, outcome)
        return None

    async def _merge_and_check(self, pieces: list[Piece]) -> str | Rejection:
        """Returns the commit that holds the base and the pieces, if it passes the check."""
        base, brings = pieces[0].base, self._selection.brings
        tip = self._selection.tips[base]
        self._step(f"Merging {some_of([piece.label for piece in pieces])} into {one_line(base)}.")
        merges = [
            (top.commit, _message(top, [one for one in pieces if one.commit in brings[top]]))
            for top in self._selection.tops(pieces)
        ]
        merged = await self._scratch.merge(base, tip, merges)
        if isinstance(merged, Rejection) or not self._scratch.has_commands:
            return merged
        # The check may take long, so whatever would waste it is looked for first.
        await self._require_unmoved(base)
        await to_the_end(fast_forward.check_can_advance, self._repository, base, tip, merged)
        return await self._scratch.check(base, tip, merged) or merged

    async def _require_unmoved(self, base: str) -> None:
        if await to_the_end(self._repository.tip, base) != self._selection.tips[base]:
            raise _BaseMovedError(base)

    async def _require_still_offered(self, pieces: list[Piece]) -> None:
        """Raises if any of the work was sent back or discarded while it was being checked."""
        known = await self._project.room.queries.code(ids=[p.task.id for p in pieces if p.task])
        finished = {(task.id, task.commit) for task in known if task.state == "done"}
        for piece in pieces:
            if piece.task and (piece.task.id, piece.commit) not in finished:
                raise InputError(f"{piece.label} was sent back or discarded meanwhile.")
            if not piece.task and not await to_the_end(self._is_on_its_branch, piece):
                raise InputError(f"{piece.label} was discarded or rewritten meanwhile.")

    def _is_on_its_branch(self, piece: Piece) -> bool:
        tip = self._repository.tip(names.branch_of(piece.agent or ""))
        return tip is not None and history.contains(self._repository.git, tip, piece.commit)

    async def _record(self, pieces: list[Piece], merged: str) -> None:
        base = pieces[0].base
        old, self._selection.tips[base] = self._selection.tips[base], merged
        self._step(f"Moved {one_line(base)} to {merged[:8]}.")
        found = [Finding(p.task.id, p.commit, base, merged, merged) for p in pieces if p.task]
        await self._project.room.maintenance.record_findings(found)
        advice = await to_the_end(_submodule_advice, self._repository, base, old, merged)
        for piece in pieces:
            text = f"landed on {one_line(base)} as {merged[:8]}."
            text += advice if piece == pieces[-1] else ""
            self._results[piece] = piece.result("landed", text, merged)

    async def _send_back(self, pieces: list[Piece], rejection: Rejection) -> None:
        """Reopens the tasks that were merged. What they only brought along stays finished."""
        tops = self._selection.tops(pieces)
        for piece in pieces:
            if piece not in tops:
                self._refuse([piece], f"did not land, since {tops[0].label} {rejection.summary}.")
            elif piece.task:
                self._results[piece] = await self._reopen(piece, piece.task.id, rejection)
            else:
                self._refuse([piece], f"{rejection.summary}. Ask {piece.agent} to mend that.")

    async def _reopen(self, piece: Piece, task_id: int, rejection: Rejection) -> Landing:
        note = _note(piece, rejection)
        try:
            await self._me.tasks.reopen(task_id, note, commit=piece.commit, by_morse=True)
        except InputError as error:
            return piece.result("refused", f"{rejection.summary}. {error}")
        return piece.result("sent back", f"{rejection.summary}, and went back to {piece.agent}.")

    def _refuse(self, pieces: Sequence[Piece], text: str) -> None:
        self._results |= {piece: piece.result("refused", text) for piece in pieces}

    def _without_result(self, pieces: Sequence[Piece]) -> list[Piece]:
        return [piece for piece in pieces if piece not in self._results]

    def _first_failed(self, pieces: Sequence[Piece]) -> Piece | None:
        tried = (piece for piece in pieces if piece in self._results)
        return next((piece for piece in tried if not self._results[piece].has_landed), None)

    def _step(self, text: str) -> None:
        self._on_progress(Progress("step", text))


@asynccontextmanager
async def _turn(
    repository: Repository, on_progress: Callable[[Progress], None]
) -> AsyncIterator[Repository]:
    """Waits until no other `land` runs, nor any git that one left behind.

    It yields the repository with a git that inherits the lock. Call that git through `to_the_end`.
    """
    repository.own_folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        has_waited = False
        while True:
            try:
                lock = stack.enter_context(locked(repository.own_folder, wait=False))
                break
            except BlockingIOError:
                if not has_waited:
                    on_progress(Progress("step", "Waiting for another landing to finish."))
                has_waited = True
                await asyncio.sleep(_LOCK_POLL_SECONDS)
        yield repository._replace(git=repository.git._replace(lock=lock))


def _submodule_advice(repository: Repository, base: str, old: str, new: str) -> str:
    """Returns a sentence to append if the base's move left submodules of its checkout behind."""
    paths = diffs.moved_submodules(repository.git, old, new)
    if not paths or not (checkout := repository.checkout_of(base)):
        return ""
    update = ("git", "-C", str(checkout), "submodule", "update", "--init", "--recursive", "--")
    command = one_line(shlex.join([*update, *paths]))
    which = "a submodule" if len(paths) == 1 else "submodules"
    return f" That changed {which}, which morse does not update in your checkout. Run `{command}`."


def _check_is_only(commit: str, tops: list[Piece]) -> None:
    for piece in tops:
        if not piece.commit.startswith(commit):
            raise InputError(
                f"Nothing landed: {piece.label} is at {piece.commit[:12]}, not "
                f"{one_line(commit[:12])}. Review it again."
            )


def _message(top: Piece, contained: list[Piece]) -> str:
    """Returns the message of the commit that merges `top`."""
    subject = f"Land {top.label}" + (f": {one_line(top.task.title)}" if top.task else "")
    others = [f"With {p.label}: {one_line(p.task.title)}" for p in contained if p.task and p != top]
    return "\n".join([subject, "", *others]).strip()


def _note(piece: Piece, rejection: Rejection) -> str:
    """Returns the note with which a task goes back to its owner."""
    base = one_line(piece.base)
    if piece.base == piece.own_base:
        remedy = f"Take it again, which merges {base} into your files, and mend it."
    else:
        remedy = f"Take it again, merge {base} with git, and mend it."
    return f"morse could not land it. {rejection.details}\n{remedy}"
