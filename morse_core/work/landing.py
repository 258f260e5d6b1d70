"""Lands work: merges it in a scratch worktree, checks it there, and only then moves the base."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple

from morse_core import names
from morse_core.errors import InputError
from morse_core.git import checkouts, fast_forward, merging
from morse_core.git.repository import Repository, locked
from morse_core.git.worktrees import Worktree
from morse_core.rules import landing as rules
from morse_core.service.interfaces import MemberOperations
from morse_core.text import one_line, quoted, some_of
from morse_core.types.code import Finding, Landing, Progress
from morse_core.work import commands, findings, preparing, selecting
from morse_core.work.project import Project
from morse_core.work.selecting import Piece, Selection, Target

_LOCK_POLL_SECONDS = 0.1
_CONFLICTS_LISTED = 30
_NOTE_CHARS = 2400


class _Rejected(NamedTuple):
    """Why a merge may not land, where the fault is the work's own."""

    summary: str
    note: str
    """What the task's owner is told."""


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
    """Lands tasks and agents' branches, or with `None` all finished work. Returns each one's
    result.

    `onto` names another base, and `commit` refuses any other commit. Raises `UnapprovedError` if
    the person has not agreed to the present `setup` and `check`, as `yes` does. Cancelling is safe.
    """
    settings = project.room.settings
    names.check_is_person("land work", me.standing.name, settings.operator)
    repository = project.repository()
    if yes:
        commands.approve(repository.root, commands.read(repository.root), settings)
    approved = commands.read_approved(repository.root, settings)
    async with _turn(repository, on_progress) as repository:
        if move := await asyncio.to_thread(fast_forward.finish_interrupted, repository):
            on_progress(Progress("step", f"Completed an earlier landing on {one_line(move.base)}."))
        await findings.record_landings(project, repository)
        selection = await selecting.select(project, targets, onto)
        groups = rules.merges(selection.pieces, selection.needs)
        run = _Run(project, me, repository, approved, selection, on_progress)
        if commit is not None:
            _check_is_only(commit, [run.tops(group) for group in groups])
        for group in groups:
            await run.land_group(group, is_exact=commit is not None)
    return [*selection.results, *run.results.values()]


class _Run:
    """One `land`, while it holds the landing lock."""

    def __init__(
        self,
        project: Project,
        me: MemberOperations,
        repository: Repository,
        approved: commands.Commands,
        selection: Selection,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._room, self._me, self._repository = project.room, me, repository
        self._commands, self._selection, self._on_progress = approved, selection, on_progress
        self._passes_alone: dict[str, bool] = {}
        self._rejections: dict[tuple[object, ...], _Rejected] = {}
        self.results: dict[Piece, Landing] = {}

    def tops(self, group: Sequence[Piece]) -> list[Piece]:
        """Returns the pieces whose commits no other piece of the group contains."""
        brings = self._selection.brings
        return [
            p
            for p in group
            if not any(p.commit in brings[o] and p.commit != o.commit for o in group)
        ]

    async def land_group(self, group: list[Piece], *, is_exact: bool) -> None:
        """Lands a group in one merge. If that fails, it tries the pieces in turn to
        find the fault.
        """
        is_whole = all(self.results[piece].has_landed for piece in group if piece in self.results)
        if is_whole and await self._try(
            [p for p in group if p not in self.results], sends_back=is_exact
        ):
            return
        for piece in group:
            part = [other for other in group if other in self._selection.needs[piece]]
            failed = next(
                (p for p in part if p in self.results and not self.results[p].has_landed), None
            )
            if failed and piece not in self.results:
                self.results[piece] = piece.result(
                    "refused", f"builds on {failed.label}, which did not land."
                )
            elif piece not in self.results:
                await self._try(
                    [other for other in part if other not in self.results], sends_back=True
                )

    async def _try(self, pieces: list[Piece], *, sends_back: bool) -> bool:
        """Tries to land pieces together. Returns whether each now has its result."""
        try:
            outcome = await self._merge_and_advance(pieces)
        except InputError as error:
            why = (
                f"{error}.\n{quoted(error.last_lines)}"
                if isinstance(error, preparing.SetupError)
                else str(error)
            )
            self.results |= {
                piece: piece.result("refused", f"did not land: {why}") for piece in pieces
            }
            return True
        if isinstance(outcome, str):
            await self._record(pieces, outcome)
        elif sends_back:
            await self._send_back(pieces, outcome)
        return isinstance(outcome, str) or sends_back

    async def _merge_and_advance(self, pieces: list[Piece]) -> str | _Rejected:
        """Returns the base's new commit. If the base moves meanwhile, it merges and
        checks again.
        """
        repository, base = self._repository, pieces[0].base
        while True:
            tip = await asyncio.to_thread(repository.required_tip, base)
            attempt = (tip, *pieces)
            merged = self._rejections.get(attempt) or await self._merge_and_check(pieces, tip)
            if isinstance(merged, _Rejected):
                if await asyncio.to_thread(repository.tip, base) == tip:
                    return self._rejections.setdefault(attempt, merged)
            else:
                await self._check_still_finished(pieces)
                if await asyncio.to_thread(fast_forward.advance, repository, base, tip, merged):
                    self._passes_alone[merged] = True
                    return merged
            self._step(f"{one_line(base)} has moved, so the merge is made again.")

    async def _merge_and_check(self, pieces: list[Piece], tip: str) -> str | _Rejected:
        repository, base = self._repository, pieces[0].base
        self._step(f"Merging {some_of([piece.label for piece in pieces])} into {one_line(base)}.")
        scratch = await asyncio.to_thread(checkouts.ensure_scratch, repository, tip)
        for top in self.tops(pieces):
            message = _message(top, [p for p in pieces if p.commit in self._selection.brings[top]])
            if conflicts := await asyncio.to_thread(
                merging.merge, scratch, top.commit, message, "--no-ff"
            ):
                return _conflict(base, conflicts)
        merged = await asyncio.to_thread(scratch.head)
        if self._commands.check:  # it may take long, and would be wasted
            await asyncio.to_thread(self._check_can_advance, base, tip, merged)
        ending = await self._check(scratch)
        if not ending.code:
            return merged
        if tip not in self._passes_alone:
            self._step(f"The check failed. Trying it on {one_line(base)} alone.")
            scratch = await asyncio.to_thread(checkouts.ensure_scratch, repository, tip)
            self._passes_alone[tip] = not (await self._check(scratch)).code
        if not self._passes_alone[tip]:
            raise InputError(
                f"{one_line(base)} alone fails the check, so nothing was sent back. "
                "Mend that first."
            )
        return _failed_check(base, self._commands.check or "", ending)

    def _check_can_advance(self, base: str, tip: str, merged: str) -> None:
        if self._repository.tip(base) == tip:
            fast_forward.check_can_advance(self._repository, base, tip, merged)

    async def _check(self, scratch: Worktree) -> commands.Ending:
        setup, check, settings = self._commands.setup, self._commands.check, self._room.settings
        if setup:
            self._step(f"Running setup: {one_line(setup)}")
        if setup or check:
            await preparing.prepare(scratch, setup, settings, self._output)
        if not check:
            return commands.Ending(0, "")
        self._step(f"Running check: {one_line(check)}")
        return await commands.run(check, scratch.path, settings, self._output)

    async def _check_still_finished(self, pieces: list[Piece]) -> None:
        tasks = [piece.task for piece in pieces if piece.task]
        now = {
            t.id: (t.state, t.commit)
            for t in await self._room.queries.code(ids=[t.id for t in tasks])
        }
        if moved := [task for task in tasks if now.get(task.id) != ("done", task.commit)]:
            raise InputError(f"task {moved[0].id} was sent back or discarded meanwhile.")

    async def _record(self, pieces: list[Piece], merged: str) -> None:
        found = [Finding(p.task.id, p.commit, p.base, merged, merged) for p in pieces if p.task]
        await self._room.maintenance.record_findings(found)
        for piece in pieces:
            text = f"landed on {one_line(piece.base)} as {merged[:8]}."
            self.results[piece] = piece.result("landed", text, merged)

    async def _send_back(self, pieces: list[Piece], rejected: _Rejected) -> None:
        tops = self.tops(pieces)
        for piece in pieces:
            if piece.task and piece in tops:
                try:
                    await self._me.tasks.reopen(
                        piece.task.id, rejected.note, commit=piece.commit, by_morse=True
                    )
                except InputError as error:
                    self.results[piece] = piece.result("refused", f"{rejected.summary}. {error}")
                else:
                    self.results[piece] = piece.result(
                        "sent back", f"{rejected.summary}, and went back to {piece.agent}."
                    )
            else:
                why = (
                    rejected.summary
                    if piece in tops
                    else f"did not land, since {tops[0].label} {rejected.summary}"
                )
                self.results[piece] = piece.result("refused", f"{why}.")

    def _step(self, text: str) -> None:
        self._on_progress(Progress("step", text))

    def _output(self, line: str) -> None:
        self._on_progress(Progress("output", line))


@asynccontextmanager
async def _turn(
    repository: Repository, on_progress: Callable[[Progress], None]
) -> AsyncIterator[Repository]:
    """Waits until no other `land` runs, nor any git that one left behind."""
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


def _check_is_only(wanted: str, tops: list[list[Piece]]) -> None:
    wanted = wanted.strip().lower()
    if len(wanted) < 4:
        raise InputError("--commit needs at least four characters of a commit's id.")
    for piece in (piece for group in tops for piece in group):
        if not piece.commit.startswith(wanted):
            raise InputError(
                f"Nothing landed: {piece.label} is at {piece.commit[:12]}, not "
                f"{one_line(wanted, 12)}. Review it again."
            )


def _message(top: Piece, contained: list[Piece]) -> str:
    subject = f"Land {top.label}" + (f": {one_line(top.task.title)}" if top.task else "")
    others = [f"{p.label}: {one_line(p.task.title)}" for p in contained if p.task and p != top]
    return "\n\nWith ".join([subject, "\nWith ".join(others)]) if others else subject


def _conflict(base: str, files: list[str]) -> _Rejected:
    listed = "\n".join(one_line(path, 200) for path in files[:_CONFLICTS_LISTED])[:_NOTE_CHARS]
    return _Rejected(
        f"conflicts with {one_line(base)} in {some_of(files)}",
        f"morse could not land it. It conflicts with {one_line(base)} in:\n{quoted(listed)}\n"
        "Take it again: the conflicts will be left in your files, for you to edit.",
    )


def _failed_check(base: str, check: str, ending: commands.Ending) -> _Rejected:
    return _Rejected(
        f"failed the check (exit {ending.code})",
        "morse could not land it. "
        f"Merged with {one_line(base)}, it fails `{one_line(check, 200)}`, "
        f"whose output ends:\n{quoted(ending.last_lines[-_NOTE_CHARS:])}\n"
        f"Take it again, which merges {one_line(base)} for you, and mend it.",
    )
