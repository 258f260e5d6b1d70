"""`morse digest`, which says what happened while the person was away."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import typer

from morse_core.api import shapes
from morse_core.rules import last_words
from morse_core.text import count_of, one_line
from morse_core.types.overview import BusyThread, Digest, StatusChange
from morse_tui import formatting
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output import display, needs
from morse_tui.cli.output.blocks import Block, Span, Table
from morse_tui.cli.periods import Since, seconds_since

_AGENTS_SHOWN = 20
_CHANGES_SHOWN = 4
_TASKS_SHOWN = 20
_WRITERS_SHOWN = 3
_OPENING_CHARS = 80


def digest(
    context: typer.Context,
    since: Since = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Say what happened while you were away.

    It shows what needs you, the tasks that ended, the tokens used in all, each agent's changes of
    status, and the busiest threads. It covers the time since you left the dashboard, or else the
    last day.
    """
    call = Invocation(context, as_, json, toon)
    within = seconds_since(since)
    found = call.look(lambda room: room.queries.digest(within), asks_git=True)
    if call.output.agent:
        found = found._replace(overview=last_words.hide(found.overview))
    shape = {
        "room": found.overview.room,
        "since": shapes.timestamp(max(found.since, 0)),
        "messages": found.messages,
        **needs.shape(found.overview),
        "changes": list(map(_change, found.changes)),
        "threads": list(map(_thread, found.threads)),
    } | shapes.said(
        tasks=list(map(shapes.task, found.tasks)),
        unfinished_tasks=found.overview.unfinished_tasks,
        usage=shapes.usage(found.usage),
    )
    call.output.result(shape, _blocks(call, found))


def _change(change: StatusChange) -> shapes.Shape:
    at = shapes.timestamp(change.at)
    return {"agent": change.agent, "at": at, "status": change.status} | shapes.said(
        note=change.note
    )


def _thread(thread: BusyThread) -> shapes.Shape:
    return {
        "thread_id": thread.first.thread_id,
        "messages": thread.messages,
        "writers": thread.writers,
        "opening": _opening(thread),
    }


def _opening(thread: BusyThread) -> str:
    return one_line(thread.first.subject or thread.first.body, _OPENING_CHARS)


def _blocks(call: Invocation, found: Digest) -> Iterator[Block]:
    yield [
        (found.overview.room, "bold"),
        f": {count_of(found.messages, 'message')} since {display.when(max(found.since, 0))}; ",
        needs.summary(found.overview),
    ]
    yield from needs.blocks(found.overview, for_agent=call.output.agent is not None)
    if found.tasks or found.overview.unfinished_tasks:
        yield []
    if found.tasks:
        yield display.tasks(found.tasks[-_TASKS_SHOWN:])
    if (earlier := len(found.tasks) - _TASKS_SHOWN) > 0:
        yield display.note(f"At least {earlier:,} earlier: {call.suggest(None, 'task list --all')}")
    if left := found.overview.unfinished_tasks:
        yield display.note(
            f"{count_of(left, 'unfinished task')}: {call.suggest(None, 'task list')}"
        )
    if used := formatting.tokens_used(found.usage):
        yield []
        yield [f"Tokens, since the agents joined: {used}"]
    if found.changes:
        yield []
        latest_first = list(dict.fromkeys(change.agent for change in reversed(found.changes)))
        shown = [change for change in found.changes if change.agent in latest_first[:_AGENTS_SHOWN]]
        yield Table(("agent", "at", "became", "note"), list(_change_rows(shown)))
        if (others := len(latest_first) - _AGENTS_SHOWN) > 0:
            more = count_of(others, "more agent")
            yield display.note(f"{more} changed earlier: `morse digest --json` lists all.")
    if found.threads:
        yield []
        yield Table(("thread", "messages", "by", "opening"), list(map(_thread_row, found.threads)))


def _change_rows(changes: Sequence[StatusChange]) -> Iterator[list[Span]]:
    by_agent: dict[str, list[StatusChange]] = defaultdict(list)
    for change in changes:
        by_agent[change.agent].append(change)
    for agent, own in by_agent.items():
        rows: list[list[Span]] = [
            [(display.when(one.at), "dim"), display.word(one.status), one.note or ""]
            for one in own[-_CHANGES_SHOWN:]
        ]
        if earlier := len(own) - len(rows):
            rows.insert(0, ["", "", (count_of(earlier, "earlier change"), "dim")])
        yield [display.name(agent), *rows[0]]
        yield from (["", *row] for row in rows[1:])


def _thread_row(thread: BusyThread) -> list[Span]:
    more = len(thread.writers) - _WRITERS_SHOWN
    writers = ", ".join(thread.writers[:_WRITERS_SHOWN]) + (f" +{more}" if more > 0 else "")
    return [thread.first.thread_id, f"{thread.messages:,}", writers, _opening(thread)]
