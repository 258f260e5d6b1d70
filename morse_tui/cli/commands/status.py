"""`morse status`, which shows the room's state, and `status set`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from morse_core import Task
from morse_core.api import shapes
from morse_core.fleet import windows
from morse_core.rules import last_words
from morse_core.service.interfaces import Room
from morse_core.text import count_of
from morse_core.types.overview import Overview
from morse_tui import formatting
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display, needs, roster
from morse_tui.cli.output.blocks import Block

_TASKS_SHOWN = 10
_OFFLINE_SHOWN = 20

status = typer.Typer()


@status.callback(invoke_without_command=True)
def show(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Show what each agent is doing, and what needs you.

    An agent's row has its state, its task, the lines that it has changed, how full its context is,
    and the tokens that it has used. A column with nothing in it is left out. Below come the ten
    oldest unfinished tasks, and what needs you in any room.
    """
    if context.invoked_subcommand:
        return
    call = Invocation(context, as_, json, toon)

    async def look(room: Room) -> tuple[Overview, list[Task], list[str]]:
        oldest = await room.queries.tasks(finished=False, after=0, limit=_TASKS_SHOWN)
        overview = await room.queries.overview()
        return overview, oldest, await windows.not_joined(room, overview.agents)

    overview, tasks, not_joined = call.look(look, asks_git=True)
    overview = last_words.hide(overview) if call.output.agent else overview
    shape = {
        "room": overview.room,
        "converged": overview.converged,
        "still_working": [agent.name for agent in overview.agents if agent.still_working],
        "agents": [shapes.agent(agent) for agent in overview.agents],
    } | needs.shape(overview)
    shape |= shapes.said(
        unfinished_tasks=overview.unfinished_tasks,
        tasks=list(map(shapes.task, tasks)),
        not_joined=not_joined,
    )
    call.output.result(shape, _blocks(call, overview, tasks, not_joined))


@status.command("set")
def set_status(
    context: typer.Context,
    state: Annotated[str, typer.Argument(metavar="STATE", help="idle, working, blocked or done.")],
    note: Annotated[
        str | None, typer.Option(help="What you work on, or why you are blocked.")
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Set your own status, as an agent."""
    call = Invocation(context, as_, json, toon)

    async def work(room: Room) -> None:
        me = call.speaker(room)
        others = await me.set_status(state, note)
        is_done = shapes.status(state, others)["status"] == "done"
        senders = await me.unread_from() if is_done and me.unread else []
        shape = shapes.status(state, others, senders)
        not_done = ", ".join(f"{other.name} ({other.status})" for other in others)
        rest = f"Not done yet: {not_done}." if others else "No other agent online has work left."
        blocks: list[Block] = [["You are ", display.word(shape["status"]), f". {rest}"]]
        if senders:  # this goes first, or the agent would take the rest as leave to stop
            shape["unread"] = me.unread
            unread = f"{count_of(me.unread, 'unread message')} from {', '.join(senders)}"
            inbox = call.suggest(me.name, "inbox")
            blocks.insert(0, [(f"You have {unread}.", "yellow"), f" Before you stop: {inbox}"])
        call.output.result(shape, blocks)

    call.run(work)


def _blocks(
    call: Invocation, overview: Overview, tasks: Sequence[Task], not_joined: Sequence[str]
) -> Iterator[Block]:
    agents = [agent for agent in overview.agents if not agent.is_operator]
    states = formatting.count_states(agents).items()
    progress = ", ".join(f"{count:,} {state}" for state, count in states) or "no agents"
    if overview.unfinished_tasks:
        progress += f", {count_of(overview.unfinished_tasks, 'unfinished task')}"
    verdicts = [needs.summary(overview)] if overview.needs or not not_joined else []
    verdicts += [(f"{len(not_joined):,} started but not joined", "yellow")] if not_joined else []
    yield [
        *((overview.room, "bold"), ": "),
        ("converged (every agent is done)", "green") if overview.converged else progress,
        *(span for verdict in verdicts for span in ("; ", verdict)),
    ]
    in_order = formatting.roster_order(overview)
    offline = [agent.name for agent in in_order if not (agent.online or agent.is_operator)]
    hidden = set(offline[_OFFLINE_SHOWN:])
    yield roster.brief([agent for agent in in_order if agent.name not in hidden], overview.room)
    if hidden:
        yield display.note(f"{len(hidden):,} more offline: {call.suggest(None, 'roster')}")
    for name in not_joined:
        visit = call.suggest(None, f"attach {name}")
        yield [display.name(name), f" has not joined yet, and may be asking you something: {visit}"]
    yield from roster.quiet_mail(overview.counters)
    if tasks:
        yield []
        yield display.tasks(tasks)
    if (more := overview.unfinished_tasks - _TASKS_SHOWN) > 0:
        yield display.note(f"{more:,} more: {call.suggest(None, 'task list')}")
    if overview.overlaps:
        overlaps = count_of(len(overview.overlaps), "file")
        yield display.note(f"{overlaps} changed in two worktrees: {call.suggest(None, 'files')}")
    yield from needs.blocks(overview, for_agent=call.output.agent is not None)
