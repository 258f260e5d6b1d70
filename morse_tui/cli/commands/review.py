"""`morse diff`, `land` and `discard`: reviewing the agents' work, and deciding on it."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

import typer

from morse_core import Changes, Landing, Review
from morse_core.api import shapes
from morse_core.errors import InputError, MorseError
from morse_core.git import history
from morse_core.service.interfaces import Room
from morse_core.text import count_of, some_of
from morse_core.types.code import Progress
from morse_core.work import commands, findings, reviewing
from morse_core.work.project import Project
from morse_tui import formatting
from morse_tui.cli import ERROR
from morse_tui.cli.errors import complain
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Patch, Quote, Span, Table
from morse_tui.cli.output.printing import has_terminal, show

_MARKS = {
    "landed": ("✓", "green"),
    "already landed": ("✓", "dim"),
    "sent back": ("↩", "yellow"),
    "refused": ("✗", "red"),
}
_TOO_OLD = (
    f"Predicting conflicts needs git {'.'.join(map(str, history.PREDICTING_VERSION))} or later."
)


def diff(
    context: typer.Context,
    target: Annotated[
        str | None, typer.Argument(metavar="[TASK|NAME]", help="Default: a line for each worktree.")
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Show what the agents have changed.

    Alone, it prints a line for each worktree, and what would conflict. For a task, it prints the
    patch that landing it would bring. For an agent, it prints all that the agent has changed,
    committed or not.

    $ morse diff 12
    """
    call = Invocation(context, as_, json, toon)
    if target is None:
        found, failures = call.look(
            lambda room: findings.measure_all(Project(room), record=not call.agent_name()),
            asks_git=True,
        )
        shape = {"changes": list(map(shapes.changes, found))} | shapes.said(failures=failures)
        call.output.result(shape, _summary(found) if found or not failures else [])
        if failures:
            raise InputError(" ".join(failures.values()))
        return
    wanted = _target(target)
    review = call.look(
        lambda room: (
            reviewing.of_task(Project(room), wanted)
            if isinstance(wanted, int)
            else reviewing.of_agent(Project(room), wanted)
        )
    )
    call.output.result(shapes.review(review), _patch(review))


def land(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK|NAME]...", help="Tasks, or agents' branches."),
    ] = None,
    all_: Annotated[bool, typer.Option("--all", help="Land every finished task.")] = False,
    onto: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="Land on another branch.")
    ] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="ID", help="Refuse any other commit.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Accept a changed setup or check.")
    ] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Merge finished work into your branch, if it passes your check.

    The check is the `check` command of .morse/fleet.toml. If it fails, or the work conflicts, your
    branch stays as it was and the task goes back to its agent. Exits 3 if any work did not land.

    $ morse land 12
    $ morse land --all
    """
    if bool(targets) == all_:
        raise InputError(
            "Either name the tasks or agents to land, or give --all. `morse diff` lists the work."
        )
    call = Invocation(context, as_, json)
    wanted = list(map(_target, targets)) if targets else None

    def report(progress: Progress) -> None:
        kind, text = progress
        with suppress(MorseError, OSError):  # a reader that has gone is no reason to stop half way
            if json:
                print(text, file=sys.stderr)
            else:
                show([display.note(text) if kind == "step" else Quote(text)])

    async def work(room: Room) -> list[Landing]:
        return await call.speaker(room).land(
            wanted, onto=onto, commit=commit, yes=yes, on_progress=report
        )

    try:
        results = call.run(work)
    except commands.UnapprovedError as change:
        if json or not has_terminal():
            raise
        show([["Since you last agreed to the fleet file:"], Quote("\n".join(change.differences))])
        typer.confirm("Land with that?", abort=True)
        commands.approve(change.root, change.current, call.settings)
        results = call.run(work)
    failed = [result for result in results if not result.has_landed]
    is_script = json or not has_terminal()  # a script looks for the cause on standard error
    shown = [result for result in results if result.has_landed or not is_script]
    blocks = _results(shown) if results else [display.note("No finished work is waiting to land.")]
    call.output.result({"results": list(map(shapes.landing, results))}, blocks)
    if is_script:
        for result in failed:
            complain(result.text)
    if failed:
        raise typer.Exit(ERROR)


def discard(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An agent that has a worktree.")],
    as_: As = None,
    json: Json = False,
) -> None:
    """Throw away an agent's unlanded work, keeping a copy in git.

    Its worktree starts again from the branch that it was made from. Morse says how to get the work
    back.
    """
    call = Invocation(context, as_, json)
    done = call.run(lambda room: call.speaker(room).discard(name), to_the_end=True)
    tasks = f", with {some_of([f'task {number}' for number in done.tasks])}" if done.tasks else ""
    call.output.result(
        {"agent": done.agent, "saved_as": done.saved_as, "tasks": list(done.tasks)},
        [
            ["Discarded ", display.name(done.agent), f"'s work{tasks}. Its worktree starts again."],
            display.note(formatting.how_to_get_back(done)),
        ],
    )


def _target(word: str) -> int | str:
    """Returns a task's id for 12 or #12, and else the name. An agent called 12 is @12."""
    match = re.fullmatch(r"#?([0-9]{1,18})", word.strip())
    return int(match[1]) if match else word


def _summary(found: Sequence[Changes]) -> Iterator[Block]:
    if not found:
        yield display.note("No agent has a worktree. Set worktree = true in the fleet file.")
        return
    yield Table(
        ("agent", "base", "commits", "uncommitted", "lines", "conflicts"), list(map(_row, found))
    )
    if any(own.base_conflicts is None for own in found):
        yield display.note(_TOO_OLD)


def _row(own: Changes) -> list[Span]:
    conflicts = "; ".join(f"{name}: {some_of(files, 3)}" for name, files in own.conflicts.items())
    lines = formatting.changed_lines(own) or ("no changes", "dim")
    return [
        display.name(own.agent),
        own.base,
        str(own.commits or ""),
        str(own.uncommitted or ""),
        lines,
        (conflicts, "red"),
    ]


def _patch(review: Review) -> Iterator[Block]:
    """Yields the patch under lines that start with #, so that `git apply` can still read it."""
    what = (
        f"Task {review.task_id}, by {review.agent}," if review.task_id else f"{review.agent}'s work"
    )
    at = f"at {review.commit[:12]}" if review.commit else "with uncommitted changes"
    added = sum(file.added for file in review.files)
    removed = sum(file.removed for file in review.files)
    yield [
        (
            f"# {what} {at}, for {review.base}: "
            f"{count_of(len(review.files), 'file')}, +{added:,} −{removed:,}",
            "bold",
        )
    ]
    for task in review.comes_along:
        yield [
            (
                f"# {'It brings' if review.task_id else 'It has'} task {task.id}: {task.title}",
                "yellow",
            )
        ]
    if review.conflicts != ():
        said = (
            f"It conflicts with {review.base} in {some_of(review.conflicts)}."
            if review.conflicts
            else _TOO_OLD
        )
        yield [(f"# {said}", "red")]
    yield from (Patch(file.text) for file in review.files)


def _results(results: Sequence[Landing]) -> Iterator[Block]:
    for result in results:
        (mark, style), (first, *rest) = _MARKS[result.outcome], result.text.split("\n")
        yield [(f"{mark} ", style), first]
        for line in rest:
            yield [line]
