"""The roster, the counters and the list of rooms."""

import time
from collections.abc import Iterator

from morse_core import Counters, Mailbox, names
from morse_core.mcp_server import shapes
from morse_core.service.queries import View
from morse_core.settings import Settings
from morse_tui import formatting
from morse_tui.cli import display
from morse_tui.cli.common import As, Json, Toon, run_look
from morse_tui.cli.output import Block, Output, Table


def roster(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Show who is in the room."""
    output = Output(json, toon)

    async def work(box: Mailbox) -> None:
        agents = await box.roster()
        entries = [
            shapes.agent(agent)
            | {"skills": list(agent.skills), "unread": agent.unread, "harness": agent.harness}
            for agent in agents
        ]
        settings = Settings()
        asked = names.agent_name(settings.agent or as_ or settings.operator)
        you = next((a.name for a in agents if names.key(a.name) == names.key(asked)), asked)
        output.result(
            {"room": box.room, "you": you, "agents": entries}, [display.roster(agents, box.room)]
        )

    run_look(as_, work)


def counters(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Show what became of every delivery, and why notices were held back."""
    output = Output(json, toon)

    async def work(box: Mailbox) -> None:
        books = await box.counters()
        output.result({"room": box.room} | shapes.counters(books), _counter_blocks(books))

    run_look(as_, work)


def rooms(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """List the rooms in the store."""
    output = Output(json, toon)

    async def work(box: Mailbox) -> None:
        found = await View(box).rooms()
        entries = [
            {"name": room.name, "agents": room.agents, "unread": room.unread}
            | shapes.said(at=room.last_at and shapes.timestamp(room.last_at))
            for room in found
        ]
        rows = [
            [
                (f"{room.name} (here)", "bold") if room.name == box.room else room.name,
                *(str(room.agents), str(room.unread or "")),
                formatting.ago(time.time() - room.last_at) if room.last_at else "",
            ]
            for room in found
        ]
        table = Table(("room", "agents", "for you", "last message"), rows)
        none = display.note("There are no rooms yet. `morse join NAME` opens one.")
        output.result({"rooms": entries}, [table if rows else none])

    run_look(as_, work)


def _counter_blocks(books: Counters) -> Iterator[Block]:
    yield [
        (f"{books.deliveries:,} deliveries", "bold"),
        f" = {books.conversation:,} conversation + {books.noticed:,} noticed"
        f" + {books.pulled:,} pulled + {books.pending:,} pending"
        f" + {sum(books.suppressed.values()):,} suppressed",
    ]
    yield display.note(
        f"Notices given: {books.notices:,}. "
        f"Joins and departures kept out of inboxes: {books.presence_lines:,}."
    )
    yield []
    yield Table(
        ("suppressed", "count", "why"),
        [
            [why, f"{n:,}", (formatting.REASON_SENTENCES[why], "dim")]
            for why, n in books.suppressed.items()
        ],
    )
    if books.agents:
        yield []
        yield Table(
            ("agent", "deliveries", "notices", "suppressed"),
            [
                [
                    *(display.name(name), f"{own.deliveries:,}", f"{own.notices:,}"),
                    ", ".join(f"{n:,} {why}" for why, n in own.suppressed.items() if n),
                ]
                for name, own in books.agents.items()
            ],
        )
