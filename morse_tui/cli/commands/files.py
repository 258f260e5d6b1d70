"""`morse files`, which shows who holds or has edited each file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

import typer

from morse_core import Changes
from morse_core.api import shapes
from morse_core.errors import InputError
from morse_core.git import locating
from morse_core.service.interfaces import Room
from morse_core.system.clock import age_of
from morse_core.text import one_line
from morse_core.types.tasks import FileUse
from morse_core.work import findings
from morse_core.work.project import Project
from morse_tui import formatting
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Span, Table


def files(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Files or folders. Default: all that are in use."),
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Show which files the agents' tasks hold, and who changed them.

    A path starts at the current folder. It may be absolute, a link, or in another worktree.
    """
    call = Invocation(context, as_, json, toon)
    places = {given: locating.place_of(given) for given in paths or ()}
    inside = [place.path for place in places.values() if place]
    outside = [one_line(given) for given, place in places.items() if not place]

    async def look(room: Room) -> tuple[list[FileUse], list[Changes]]:
        if (project := Project(room)).find_repository() and not call.agent_name():
            with suppress(InputError):  # without git, the hooks' edits are still worth showing
                await findings.measure_all(project, record=True)
        return await room.queries.files(inside if paths else None), await room.queries.changes()

    found, changes = call.look(look)
    conflicting = {
        path for own in changes for one in own.overlaps for path in one.conflicting or ()
    }
    blocks = [
        *_blocks(found, conflicting),
        *(display.note(f"Outside the repository: {p}") for p in outside),
    ]
    none = "No task holds a file, and no harness's hook has noted an edit in the last hour."
    call.output.result(
        {"files": [_shape(use) | shapes.said(conflict=use.path in conflicting) for use in found]}
        | shapes.said(outside=outside),
        blocks or [display.note(none)],
    )


def _shape(use: FileUse) -> shapes.Shape:
    return {"path": use.path} | shapes.said(
        claims=[{"owner": claim.owner, "task": claim.task_id} for claim in use.claims],
        edits=[
            {"agent": edit.agent, "worktree": edit.worktree, "at": shapes.timestamp(edit.at)}
            for edit in use.edits
        ],
        overlap=use.is_overlap,
    )


def _blocks(found: Sequence[FileUse], conflicting: set[str]) -> Iterator[Block]:
    if found:
        yield Table(
            ("path", "who", "what"),
            [
                row
                for use in found
                for row in _rows(use, "would conflict" if use.path in conflicting else "overlap")
            ],
        )
    if any(use.is_overlap for use in found):
        yield display.note("An overlap is a file edited in two worktrees. Merging may conflict.")


def _rows(use: FileUse, overlap: str) -> Iterator[list[Span]]:
    rows: list[list[Span]] = [
        [display.name(claim.owner), f"holds it for task {claim.task_id}"] for claim in use.claims
    ]
    for edit in use.edits:
        age = formatting.ago(age_of(edit.at))
        what = f"edited {age}{'' if age == 'now' else ' ago'} in {display.folder(edit.worktree)}"
        rows.append(
            [display.name(edit.agent), (f"{what}: {overlap}", "yellow") if use.is_overlap else what]
        )
    first, *rest = rows or [[("nobody", "dim"), ""]]
    yield [use.path, *first]
    yield from (["", *row] for row in rest)
