"""Merges work in the scratch worktree and checks it there. It moves no branch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.git import checkouts, merging
from morse_core.git.repository import Repository
from morse_core.git.worktrees import Worktree
from morse_core.text import one_line, quoted, some_of
from morse_core.types.code import Progress
from morse_core.work import commands, preparing
from morse_core.work.uninterrupted import to_the_end

_CONFLICTS_LISTED = 30
_NOTE_CHARS = 2400


class Rejection(NamedTuple):
    """Why a merge may not land, where the fault is the work's own."""

    summary: str
    """What the person is told. It goes on from the work's name."""
    details: str
    """What the work's owner is told, with the files or the output quoted."""


class Scratch:
    """The scratch worktree, for a caller that holds the landing lock."""

    def __init__(
        self,
        repository: Repository,
        approved: commands.Commands,
        settings: Settings,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._repository, self._settings, self._on_progress = repository, settings, on_progress
        self._setup, self._check = approved.setup, approved.check
        self._worktree: Worktree
        self._passes: dict[str, bool] = {}

    @property
    def has_commands(self) -> bool:
        return bool(self._setup or self._check)

    async def merge(
        self, base: str, tip: str, merges: Sequence[tuple[str, str]]
    ) -> str | Rejection:
        """Merges each commit, with its message, into the base's tip. Returns the new commit."""
        await self._start_from(tip)
        for commit, message in merges:
            if files := await to_the_end(merging.merge, self._worktree, commit, message, "--no-ff"):
                return _conflict(base, files)
        return await to_the_end(self._worktree.head)

    async def check(self, base: str, tip: str, merged: str) -> Rejection | None:
        """Checks the merge just made. Raises if `setup` fails, or the base alone fails too."""
        ending = await self._run_commands()
        self._passes[merged] = not ending.code
        if not ending.code:
            return None
        if tip not in self._passes:
            self._step(f"The check failed. Trying it on {one_line(base)} alone.")
            await self._start_from(tip)
            self._passes[tip] = not (await self._run_commands()).code
        if not self._passes[tip]:
            raise InputError(
                f"{one_line(base)} alone fails the check, so nothing was sent back. "
                "Mend that first."
            )
        return Rejection(
            f"failed the check (exit {ending.code})",
            f"Merged with {one_line(base)}, it fails `{one_line(self._check or '', 200)}`, "
            f"whose output ends:\n{quoted(ending.last_lines[-_NOTE_CHARS:])}",
        )

    async def _start_from(self, commit: str) -> None:
        self._worktree = await to_the_end(checkouts.ensure_scratch, self._repository, commit)

    async def _run_commands(self) -> commands.Ending:
        if self._setup:
            self._step(f"Running setup: {one_line(self._setup)}")
        try:
            await preparing.prepare(self._worktree, self._setup, self._settings, self._output)
        except preparing.SetupError as error:
            output = f"\n{quoted(error.last_lines)}" if error.last_lines else ""
            raise InputError(f"{error}, so nothing was sent back.{output}") from None
        if not self._check:
            return commands.Ending(0, "")
        self._step(f"Running check: {one_line(self._check)}")
        return await commands.run(self._check, self._worktree.path, self._settings, self._output)

    def _step(self, text: str) -> None:
        self._on_progress(Progress("step", text))

    def _output(self, line: str) -> None:
        self._on_progress(Progress("output", line))


def _conflict(base: str, files: list[str]) -> Rejection:
    listed = "\n".join(one_line(path, 200) for path in files[:_CONFLICTS_LISTED])[:_NOTE_CHARS]
    return Rejection(
        f"conflicts with {one_line(base)} in {some_of(files)}",
        f"It conflicts with {one_line(base)} in:\n{quoted(listed)}",
    )
