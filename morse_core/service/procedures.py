"""Work that takes several operations. It uses only the interfaces, so it suits any room."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress

from morse_core import names
from morse_core.errors import NotFoundError, RefusedError, StoreError
from morse_core.rules.notices import Notice
from morse_core.service import credentials
from morse_core.service.interfaces import Room, Turns
from morse_core.system.processes import is_running
from morse_core.types.log import Entry, Filter, IdRange
from morse_core.types.sessions import Process
from morse_core.types.tokens import NewToken, Token
from morse_core.types.upkeep import Deleted, Plan

_FOLLOW_MESSAGES = 200
_EXPORT_MESSAGES = 500
_EXPORT_BODY_BYTES = 16_384


async def deliver(
    turns: Turns, notice: Notice | None, write: Callable[[str], object], *, shell: bool
) -> None:
    """Writes a notice's text, if there is a notice. One that cannot be written is retracted."""
    if notice is None:
        return
    try:
        write(notice.text(shell=shell))
    except Exception:
        await turns.retract(notice)
        raise


async def follow(
    room: Room, after: int, show: Callable[[list[Entry]], None], *, sender: str | None = None
) -> None:
    """Shows each batch of new messages, until it is cancelled."""
    store = (await room.queries.extent()).store
    async with aclosing(room.changes()) as changes:
        async for _ in changes:
            if store != (now := (await room.queries.extent()).store):  # its ids start again
                after, store = 0, now
            while batch := await room.queries.entries(
                Filter(sender=sender), IdRange(_FOLLOW_MESSAGES, after=after)
            ):
                after = batch[-1].message.id
                show(batch)


async def export(room: Room, thread_id: str | None) -> AsyncIterator[list[Entry]]:
    """Yields the whole log or one thread, in batches, oldest first.

    A long body is fetched alone, to bound the memory.
    """
    chosen = Filter(thread=None if thread_id is None else names.thread_number(thread_id))
    edition = (await room.queries.extent()).edition
    latest = await room.queries.ids(chosen, IdRange(1))
    span = IdRange(_EXPORT_MESSAGES, before=latest[0] + 1 if latest else 0, after=0)
    while batch := await room.queries.entries(chosen, span, body_bytes=_EXPORT_BODY_BYTES):
        span = span._replace(after=batch[-1].message.id)
        if not any(entry.message.cut for entry in batch):
            yield batch
            continue
        for entry in batch:
            with suppress(NotFoundError):  # which the check below explains
                yield [entry._replace(message=await room.queries.message(entry.message.id))]
    if (await room.queries.extent()).edition != edition:
        raise StoreError(
            "A prune, reset or restore overtook the export, which may lack messages. Run it again."
        )


async def carry_out(
    room: Room, plan: Plan, advance: Callable[[int], None] = lambda count: None
) -> Deleted:
    """Prunes or resets, telling `advance` how many messages each batch deleted."""
    total = Deleted(0, 0)
    async for step in room.maintenance.carry_out(plan):
        advance(step.messages)
        total = Deleted(total.messages + step.messages, total.freed_bytes + step.freed_bytes)
    return total


async def issue_token(
    room: Room,
    name: str,
    *,
    person: bool = False,
    all_rooms: bool = False,
    seconds: float | None = None,
    purpose: str | None = None,
) -> tuple[str, Token]:
    """Makes a token here, and tells the room only its hash. Returns the token and its record."""
    secret = credentials.new_token()
    new = NewToken(name, credentials.digest(secret), person, all_rooms, seconds, purpose)
    return secret, await room.tokens.add(new)


async def visible_tokens(room: Room) -> list[Token]:
    """Returns the tokens that the caller may list, which for an agent's token is none."""
    try:
        return await room.tokens.listed()
    except RefusedError:
        return []


def still_running(launch: Process | None) -> Process | None:
    """Returns the launch if it is another process than this one, and has not ended."""
    return launch if launch and launch.pid != os.getpid() and is_running(*launch) else None
