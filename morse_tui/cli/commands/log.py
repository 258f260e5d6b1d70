"""`morse log`, `history`, `search` and `thread`. None of them marks mail as read."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated

import typer

from morse_core import Message, Task, limits
from morse_core.api import shapes
from morse_core.errors import InputError
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_core.types.log import Entry, Filter, IdRange, latest
from morse_tui.cli.hangup import ending_with_the_terminal
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block
from morse_tui.cli.periods import Since, seconds_since

Count = Annotated[int, typer.Option("--limit", "-n", min=0, help="How many, from the latest.")]
From = Annotated[str | None, typer.Option("--from", metavar="NAME", help="Only this sender's.")]


def log(
    context: typer.Context,
    limit: Count = 50,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new ones.")] = False,
    since: Since = None,
    from_: From = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print the room's messages, and who has read them.

    A task is shown as it stands now. With --follow and --json, each batch of messages is one line.
    """
    call = Invocation(context, as_, json, toon)
    if limit > limits.HISTORY:
        raise InputError(f"-n is over the limit of {limits.HISTORY:,}. `morse export` prints all.")

    chosen = Filter(sender=from_, within=seconds_since(since))

    def show_entries(entries: Sequence[Entry], before: Sequence[Block] = ()) -> None:
        for_agent = call.output.agent is not None
        blocks = (b for entry in entries for b in _entry_blocks(entry, for_agent=for_agent))
        call.output.result({"messages": list(map(_with_receipts, entries))}, [*before, *blocks])

    async def work(room: Room) -> None:
        last = (await room.queries.extent()).last if follow else 0
        entries = await room.queries.entries(chosen, IdRange(max(limit, 1)))
        if entries or follow:
            show_entries(entries if limit else [], _note_if_cut(chosen, len(entries), limit))
        else:
            _show_messages(call, [], _nothing_found(chosen, await room.name()))
        if follow:
            call.output.agent = None  # the agent's standing is read once, and would go stale
            last = max(last, entries[-1].message.id if entries else 0)
            await procedures.follow(room, last, show_entries, sender=from_)

    async def keep_following(room: Room) -> None:
        async with ending_with_the_terminal():
            await work(room)

    call.look(keep_following if follow else work)


def history(
    context: typer.Context,
    limit: Count = 20,
    query: Annotated[str | None, typer.Option(help="Only messages with all these words.")] = None,
    ids: Annotated[str | None, typer.Option(help="Just these messages, such as 4,7.")] = None,
    since: Since = None,
    from_: From = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print the latest messages, or those with certain ids."""
    chosen = Filter(query=query, sender=from_, within=seconds_since(since))
    if ids is None:
        _list(Invocation(context, as_, json, toon), chosen, limit)
    elif chosen == Filter():
        _list_by_id(Invocation(context, as_, json, toon), ids)
    else:
        raise InputError("--ids names the messages. Leave out --query, --since and --from.")


def search(
    context: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="WORDS", help="A message must have them all.")
    ],
    limit: Count = 20,
    since: Since = None,
    from_: From = None,
    all_rooms: Annotated[bool, typer.Option("--all-rooms", help="Search every room.")] = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Find messages by their words.

    Case, accents and English endings are ignored, so deploy finds Deployed.
    """
    if not "".join(words).strip():
        raise InputError("There is nothing to search for. Give some words.")
    chosen = Filter(query=" ".join(words), sender=from_, within=seconds_since(since))
    (_list_all_rooms if all_rooms else _list)(Invocation(context, as_, json, toon), chosen, limit)


def thread(
    context: typer.Context,
    thread_id: Annotated[str, typer.Argument(metavar="THREAD", help="Such as t12.")],
    message: Annotated[int | None, typer.Option(metavar="ID", help="Only this message.")] = None,
    offset: Annotated[int, typer.Option(min=0, help="With --message: characters to skip.")] = 0,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Print a thread in full."""
    call = Invocation(context, as_, json, toon)
    if offset and message is None:
        raise InputError("--offset counts characters of one body. Give --message too.")

    async def work(room: Room) -> None:
        if message is None:
            found = await room.queries.thread(thread_id)
            _show_messages(call, found, task=await _task_of(room, found[0]) if found else None)
        else:
            _show_messages(
                call, [await room.queries.message(message, thread_id=thread_id, offset=offset)]
            )

    call.look(work)


async def _task_of(room: Room, first: Message) -> Task | None:
    if first.kind != "task":
        return None
    found = await room.queries.tasks(finished=True, after=first.id - 1, limit=1)
    return next((task for task in found if task.id == first.id), None)


def _list(call: Invocation, chosen: Filter, limit: int) -> None:
    async def work(room: Room) -> None:
        found = await room.queries.messages(chosen, latest(limit))
        none = _nothing_found(chosen, await room.name()) if limit else ""
        _show_messages(call, found, none, _note_if_cut(chosen, len(found), limit))

    call.look(work)


def _list_by_id(call: Invocation, ids: str) -> None:
    numbers = [part.strip().removeprefix("#") for part in ids.split(",")]
    if not all(number.isdecimal() and len(number) < 19 for number in numbers):
        raise InputError("--ids takes the numbers of messages, such as 4,7.")

    async def work(room: Room) -> None:
        _show_messages(call, [await room.queries.message(int(number)) for number in numbers])

    call.look(work)


def _list_all_rooms(call: Invocation, chosen: Filter, limit: int) -> None:
    found = call.look(lambda room: room.queries.everywhere(chosen, latest(limit).limit))
    blocks = _note_if_cut(chosen, len(found), limit)
    for room, in_room in groupby(found, key=lambda one: one.room):
        blocks.append([(f"In {room}:", "bold")])
        blocks += display.messages(
            (one.message for one in in_room), for_agent=call.output.agent is not None
        )
    call.output.result(
        {"messages": [{"room": r} | shapes.logged(message, whole=True) for r, message in found]},
        blocks or [display.note(_nothing_found(chosen, "any room") if limit else "")],
    )


def _show_messages(
    call: Invocation,
    found: Sequence[Message],
    if_none: str = "",
    before: Sequence[Block] = (),
    task: Task | None = None,
) -> None:
    blocks = [*before, *display.messages(found, for_agent=call.output.agent is not None)]
    blocks += [display.task_state(task)] if task else []
    call.output.result(
        {"messages": [shapes.logged(message, whole=True) for message in found]}
        | shapes.said(task=task and shapes.task(task)),
        blocks or [display.note(if_none)],
    )


def _nothing_found(chosen: Filter, where: str) -> str:
    if chosen == Filter():
        return f"Nothing has been said in {where} yet."
    sender = f" from {chosen.sender}" if chosen.sender else ""
    period = " in that time" if chosen.within is not None else ""
    if chosen.query:
        return f"No message{sender}{period} has all of those words."
    return f"There is no message{sender}{period}."


def _note_if_cut(chosen: Filter, found: int, limit: int) -> list[Block]:
    """Returns a note if the limit cut a `--since` short, since the user expects all of it."""
    is_cut = chosen.within is not None and found == limit > 0
    return [display.note(f"These are the latest {limit:,}. Raise -n for more.")] if is_cut else []


def _entry_blocks(entry: Entry, *, for_agent: bool) -> Iterator[Block]:
    yield from display.message(entry.message, entry.receipts, for_agent=for_agent)
    if entry.task:
        yield display.task_state(entry.task)


def _with_receipts(entry: Entry) -> shapes.Shape:
    return shapes.logged(entry.message, whole=True) | shapes.said(
        receipts=shapes.receipts(entry.receipts), task=entry.task and shapes.task(entry.task)
    )
