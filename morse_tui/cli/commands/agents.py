"""`morse roster`, `counters` and `rooms`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from morse_core import Counters, names
from morse_core.api import shapes
from morse_core.rules import last_words
from morse_core.service.interfaces import Room
from morse_core.system.clock import age_of
from morse_tui import formatting
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Table
from morse_tui.cli.output.roster import with_profiles


def roster(
    context: typer.Context,
    long: Annotated[bool, typer.Option("--long", help="Wrap long rows, and cut nothing.")] = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Show who is in the room, with each agent's profile.

    A row is as in `morse status`, and adds unread mail, role, skills, branch, worktree and cost.
    """
    call = Invocation(context, as_, json, toon)

    async def work(room: Room) -> None:
        overview = await room.queries.overview(probe=False)
        overview = last_words.hide(overview) if call.output.agent else overview
        here, agents = overview.room, overview.agents
        entries = [
            shapes.agent(agent)
            | {"skills": list(agent.skills), "unread": agent.unread, "harness": agent.harness}
            | shapes.said(
                stop_note=agent.stop_note,
                problem=agent.problem,
                reason=agent.reason,
                last_words=agent.last_words,
                usage=shapes.usage(agent.usage),
                changes=agent.changes and shapes.changes(agent.changes),
            )
            for agent in agents
        ]
        asked = room.settings.resolved(call.agent_name())
        you = next((a.name for a in agents if names.key(a.name) == names.key(asked)), asked)
        table = with_profiles(formatting.roster_order(overview), here, whole=long)
        call.output.result({"room": here, "you": you, "agents": entries}, [table])

    call.look(work, asks_git=True)


def counters(
    context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False
) -> None:
    """Count the mail that was kept quiet, by reason and by agent."""
    call = Invocation(context, as_, json, toon)

    async def work(room: Room) -> None:
        here = await room.name()
        totals = await room.queries.counters()
        call.output.result({"room": here} | shapes.counters(totals), _counter_blocks(totals))

    call.look(work)


def rooms(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """List the rooms, with your unread mail in each."""
    call = Invocation(context, as_, json, toon)

    async def work(room: Room) -> None:
        here = await room.name()
        found = await room.queries.rooms()
        entries = [
            {"name": each.name, "agents": each.agents, "unread": each.unread}
            | shapes.said(at=each.last_at and shapes.timestamp(each.last_at))
            for each in found
        ]
        rows = [
            [
                (f"{each.name} (here)", "bold") if each.name == here else each.name,
                *(str(each.agents), str(each.unread or "")),
                formatting.ago(age_of(each.last_at)) if each.last_at else "",
            ]
            for each in found
        ]
        table = Table(("room", "agents", "for you", "last message"), rows)
        none = display.note("There are no rooms yet. `morse up` opens one.")
        call.output.result({"rooms": entries}, [table if rows else none])

    call.look(work)


def _counter_blocks(totals: Counters) -> Iterator[Block]:
    yield [
        (f"{totals.deliveries:,} deliveries", "bold"),
        f" = {totals.conversation:,} conversation + {totals.noticed:,} noticed"
        f" + {totals.pulled:,} pulled + {totals.pending:,} pending"
        f" + {sum(totals.suppressed.values()):,} suppressed",
    ]
    yield display.note(
        f"Notices given: {totals.notices:,}. "
        f"Joins and departures kept out of inboxes: {totals.presence_lines:,}."
    )
    yield []
    yield Table(
        ("suppressed", "count", "why"),
        [
            [why, f"{n:,}", (formatting.REASON_SENTENCES[why], "dim")]
            for why, n in totals.suppressed.items()
        ],
    )
    if totals.agents:
        yield []
        yield Table(
            ("agent", "deliveries", "notices", "suppressed"),
            [
                [
                    *(display.name(name), f"{own.deliveries:,}", f"{own.notices:,}"),
                    ", ".join(f"{n:,} {why}" for why, n in own.suppressed.items() if n),
                ]
                for name, own in totals.agents.items()
            ],
        )
