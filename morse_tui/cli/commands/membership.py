"""`morse register`, `leave`, `receipts` and `mute`, with which an agent manages itself."""

import math
from typing import Annotated

import typer

from morse_core import names
from morse_core.api import shapes
from morse_core.errors import InputError
from morse_core.mcp_server import fitting
from morse_core.service.interfaces import Room
from morse_tui.cli.commands.mail import handover_for, mail_blocks, mail_heading
from morse_tui.cli.invocation import Invocation, record_worktree
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Table
from morse_tui.cli.output.roster import with_profiles
from morse_tui.roster_text import REASON_WORDS


def register(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="The same as --as.")] = None,
    role: Annotated[str | None, typer.Option(help="A few words on the job.")] = None,
    description: Annotated[str | None, typer.Option(help="What others can ask you about.")] = None,
    skills: Annotated[str | None, typer.Option(help="Tags for skill:TAG, such as sql,api.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Join the room from a shell, or update your profile.

    It prints who is here, and any mail that waits for you.
    """
    asked = name or as_
    call = Invocation(context, asked, json, toon)

    async def work(room: Room) -> None:
        me = call.speaker(room, joining=True)
        await me.register(role=role, description=description, skills=skills)
        await record_worktree(room, me)
        here = await room.name()
        everyone = await room.queries.roster()
        others = [agent for agent in everyone if agent.name != me.name]
        roster = [shapes.agent(agent) for agent in others]
        table = with_profiles(sorted(everyone, key=lambda a: not a.online), here, whole=True)
        if not call.output.is_for_a_person and fitting.size(roster) > fitting.ROSTER_BESIDE_MAIL:
            roster = fitting.roster(roster, fitting.ROSTER_BESIDE_MAIL)
            table = display.note(f"{len(others)} others are here: morse roster")
        handover = handover_for(call, me, beside=fitting.size(roster))
        mail = await me.inbox(handover=handover)
        blocks: list[Block] = [["You are ", display.name(me.name), f" in {here}."]]
        if not room.settings.agent:
            how = f"Pass --as {me.name}, or set MORSE_AGENT={me.name}, on each command."
            blocks.append(
                display.note(how if asked else "To join as an agent: morse register NAME")
            )
        blocks.append(table)
        if (
            call.output.agent
            and not mail
            and not any(a.online and not a.is_operator for a in others)
        ):
            wait = call.suggest(me.name, "wait")
            blocks.append(display.note("No other agent is online yet. Being early is normal."))
            blocks.append(display.note(f"To hear from them when they come: {wait}"))
        call.output.result(
            shapes.registered(me.name, here, roster, mail, asked_for=asked)
            | shapes.said(unread=me.unread),
            [*mail_heading(call, mail, me), *blocks, *mail_blocks(call, mail, me)],
        )
        handover.keep()

    call.run(work)


def leave(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Go offline now.

    An agent that uses only commands otherwise counts as online for ten minutes after its last one.
    """
    call = Invocation(context, as_, json, toon)

    async def work(room: Room) -> None:
        if not (as_ or room.settings.agent):
            raise InputError("Only an agent can leave. Name it with --as or MORSE_AGENT.")
        me = call.speaker(room)
        here = await room.name()
        found = [
            agent
            for agent in await room.queries.roster()
            if names.key(agent.name) == names.key(me.name)
        ]
        if not found:
            raise InputError(f"{me.name} has not joined {here}. See `morse roster`.")
        if found[0].online:
            await me.leave()
        online = any(
            agent.online for agent in await room.queries.roster() if agent.name == found[0].name
        )
        state = "is still online: a live process holds the name" if online else "is offline"
        call.output.result(
            {"you": me.name, "online": online}, [[display.name(me.name), f" {state}."]]
        )

    call.run(work)


def receipts(
    context: typer.Context,
    ids: Annotated[list[int] | None, typer.Argument(help="Default: your last ten sends.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Show whether messages were delivered, read or answered."""
    call = Invocation(context, as_, json, toon)
    found = call.run(lambda room: call.speaker(room).receipts(ids or None))
    rows = [
        [
            *(f"#{one.id}", display.name(one.to), display.word(one.state)),
            *(
                display.when(at) if at else ""
                for at in (one.delivered_at, one.read_at, one.replied_at)
            ),
            f"held: {REASON_WORDS[one.held]}" if one.held else "shown" if one.inlined else "",
            display.numbers(one.crossed),
        ]
        for one in found
    ]
    table = Table(("message", "to", "state", "sent", "read", "replied", "notice", "crossed"), rows)
    call.output.result(
        {"receipts": shapes.receipts(found)}, [table if rows else display.note("No receipts.")]
    )


def mute(
    context: typer.Context,
    sender: Annotated[str | None, typer.Argument(help="Whose mail to mute.")] = None,
    thread: Annotated[str | None, typer.Option(help="The thread to mute.")] = None,
    minutes: Annotated[float, typer.Option(help="For how long; 0 lifts the mute.")] = 30,
    for_: Annotated[
        str | None, typer.Option("--for", metavar="NAME", help="Mute on this agent's behalf.")
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Stop being told of a sender's or a thread's mail for a while.

    The mail is kept, and questions still get through.
    """
    call = Invocation(context, as_, json, toon)
    mutes = call.run(
        lambda room: call.speaker(room).mute(
            minutes=minutes, sender=sender, thread_id=thread, agent=for_
        )
    )
    rows = [
        [m.sender or "anyone", m.thread_id or "any", f"{math.ceil(m.minutes):,}"] for m in mutes
    ]
    table = Table(("muted sender", "thread", "minutes left"), rows)
    call.output.result(shapes.muted(mutes), [table if rows else display.note("Nothing is muted.")])
