"""Turns messages and tasks into blocks of output, the same way for every command."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence

from morse_core import Message, Receipt, Sent, Task, limits
from morse_core.rules.tasks import describe_state
from morse_core.system.clock import age_of
from morse_core.text import count_of, one_line
from morse_tui import formatting
from morse_tui.cli.output.blocks import Block, Quote, Span, Table

_HUES = ("cyan", "green", "magenta", "yellow", "blue", "bright_cyan", "bright_magenta", "red")
_STYLES = {
    "crashed": "red",
    "stopped": "red",
    "stuck": "bold yellow",
    "waiting": "blue",
    "offline": "dim",
    "working": "cyan",
    "blocked": "yellow",
    "done": "green",
    "landed": "green",
    "idle": "dim",
    "ask": "yellow",
    "reply": "green",
    "read": "cyan",
    "replied": "green",
    "task": "magenta",
    "open": "yellow",
    "taken": "cyan",
}
_MOST_LISTED = 3


def name(agent: str) -> Span:
    """Returns an agent's name in that agent's colour."""
    return agent, f"bold {_HUES[formatting.agent_hue(agent) % len(_HUES)]}"


def names(agents: Iterable[str]) -> list[Span]:
    return [span for agent in agents for span in (", ", name(agent))][1:]


def numbers(ids: Iterable[int]) -> str:
    return ", ".join(f"#{number}" for number in ids)


def word(state: str) -> Span:
    """Returns a status, a state or a kind of message in its colour."""
    return state, style_of(state)


def style_of(state: str) -> str:
    return _STYLES.get(state, "dim")


def note(text: str) -> Block:
    """Returns a dim line, for a hint or an aside."""
    return [(text, "dim")]


def sent(filed: Sent) -> Iterator[Block]:
    yield [f"Sent #{filed.id} on thread {filed.thread_id}."]
    if filed.warning:
        yield [(filed.warning, "yellow")]


def messages(found: Iterable[Message], *, for_agent: bool) -> Iterator[Block]:
    for one in found:
        yield from message(one, for_agent=for_agent)


def message(one: Message, receipts: Sequence[Receipt] = (), *, for_agent: bool) -> Iterator[Block]:
    """Yields a message's header, its quoted body, and any notes on it.

    A sender cannot forge a header: a name has no space or bracket, and all other text is quoted.
    """
    if one.kind == "system":
        yield note(f"{when(one.at)} · {one.body}")
        return
    person = " [person: your user's own words]" if for_agent else " [person]"
    crossed = sorted({number for receipt in receipts for number in receipt.crossed})
    marks = [
        f"×{one.repeats}" if one.repeats > 1 else "",
        "redelivered" if one.redelivered else "",
        formatting.receipt_mark(receipts) if receipts else "",
        f"crossed {numbers(crossed)}" if crossed else "",
    ]
    yield [
        *((f"{when(one.at)} ", "dim"), name(one.sender), (person if one.person else "", "bold")),
        *(" → " if one.to else "", *names(one.to), "  ", word(one.kind)),
        (f"  #{one.id} thread {one.thread_id}" + "".join(f"  {m}" for m in marks if m), "dim"),
    ]
    if subject := formatting.telling_subject(one):
        yield Quote(f"subject: {one_line(subject)}")
    yield Quote(one.body)
    if one.crossed:
        unseen = f"{one.sender} wrote #{one.id} before seeing your {numbers(one.crossed)}"
        yield [(f"Crossed: {unseen}.", "yellow")]
    if one.cut:
        yield note(
            f"{count_of(one.cut, 'more character')}: "
            f"morse thread {one.thread_id} --message {one.id} --offset {len(one.body)}"
        )


def task_state(task: Task) -> Block:
    return [(f"Task {task.id} is {describe_state(task)}.", style_of(task.state))]


def tasks(found: Sequence[Task]) -> Table:
    return Table(("task", "state", "who", "age", "title"), list(map(_task_row, found)))


def _task_row(task: Task) -> list[Span]:
    waits = f"waiting on {_first_few(list(map(str, task.waits_on)))}"
    takers = f"for {_first_few(task.to)}" if task.to and task.state != "cancelled" else ""
    return [
        str(task.id),
        (waits, "dim") if task.waits_on else word("landed" if task.landed else task.state),
        name(task.owner) if task.owner else (takers, "dim"),
        (formatting.ago(age_of(task.changed_at)), "dim"),
        task.title + (f" · {one_line(task.note, limits.LINE_CHARS)}" if task.note else ""),
    ]


def _first_few(words: Sequence[str]) -> str:
    return ", ".join(words[:_MOST_LISTED]) + (
        f" +{len(words) - _MOST_LISTED}" if len(words) > _MOST_LISTED else ""
    )


def folder(worktree: str) -> str:
    """Returns a worktree's last folder, since the whole path would crowd out its row."""
    return f"{os.path.basename(worktree)}/"


def when(at: float) -> str:
    """Returns a moment as a local time, with its date unless that is today."""
    then = time.localtime(at)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)
