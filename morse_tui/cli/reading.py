"""Reading what was said. None of this moves a receipt."""

import gc
from collections.abc import Sequence
from typing import Annotated

import typer

from morse_core import Message, limits
from morse_core.errors import InputError
from morse_core.mcp_server import shapes
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_core.values import Entry, Filter, IdRange, latest
from morse_tui.cli import display
from morse_tui.cli.common import As, Json, Toon, run_look
from morse_tui.cli.output import Output

Count = Annotated[int, typer.Option("--limit", "-n", min=0, help="How many, from the latest.")]


def log(
    limit: Count = 50,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on as more comes.")] = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print the room's log with receipts. With --follow, each batch is one result."""
    output = Output(json, toon)
    if limit > limits.HISTORY:
        raise InputError(f"-n is over the limit of {limits.HISTORY:,}. `morse export` prints all.")

    def show(entries: Sequence[Entry]) -> None:
        output.result(
            {"messages": list(map(_with_receipts, entries))},
            (block for entry in entries for block in display.message(*entry)),
        )

    async def work(room: Room) -> None:
        entries = await room.queries.entries(Filter(), IdRange(max(limit, 1)))
        if entries or follow:
            show(entries if limit else [])
        else:
            _show(output, [], f"Nothing has been said in {await room.queries.room_name()} yet.")
        if follow:
            gc.enable()
            await procedures.follow(room, entries[-1].message.id if entries else 0, show)

    run_look(as_, work)


def history(
    limit: Count = 20,
    query: Annotated[str | None, typer.Option(help="Only messages with all these words.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print the latest messages."""
    output = Output(json, toon)

    async def work(room: Room) -> None:
        found = await room.queries.messages(Filter(query=query), latest(limit))
        none = "No message has all of those words." if query else "Nothing has been said yet."
        _show(output, found, none if limit else "")

    run_look(as_, work)


def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="All must be there.")],
    limit: Count = 20,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Find messages by their words."""
    if not "".join(words).strip():
        raise InputError("There is nothing to search for. Give some words.")
    history(limit, " ".join(words), as_, json, toon)


def thread(
    thread_id: Annotated[str, typer.Argument(metavar="THREAD", help="Such as t12.")],
    message: Annotated[int | None, typer.Option(metavar="ID", help="Only this message.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="With --message: characters to skip.")] = 0,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print a thread in full."""
    output = Output(json, toon)
    if offset and message is None:
        raise InputError("--offset counts characters of one body. Give --message too.")

    async def work(room: Room) -> None:
        if message is None:
            _show(output, await room.queries.thread(thread_id))
        else:
            _show(output, [await room.queries.message(message, thread_id=thread_id, offset=offset)])

    run_look(as_, work)


def _show(output: Output, found: Sequence[Message], if_none: str = "") -> None:
    output.result(
        {"messages": [shapes.logged(message, whole=True) for message in found]},
        display.messages(found) if found else [display.note(if_none)],
    )


def _with_receipts(entry: Entry) -> shapes.Shape:
    return shapes.logged(entry.message, whole=True) | shapes.said(
        receipts=shapes.receipts(entry.receipts)
    )
