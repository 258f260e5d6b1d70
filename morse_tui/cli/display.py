"""How messages, agents and receipts read on the command line."""

import time
from collections.abc import Iterable, Iterator, Sequence

from morse_core import Agent, Message, Receipt
from morse_core.mcp_server import shapes
from morse_core.text import count_of
from morse_tui import formatting
from morse_tui.cli.output import Block, Quote, Span, Table

_HUES = ("cyan", "green", "magenta", "yellow", "blue", "bright_cyan", "bright_magenta", "red")
_STYLES = {
    "parked": "green",
    "busy": "yellow",
    "offline": "dim",
    "working": "cyan",
    "blocked": "yellow",
    "done": "green",
    "idle": "dim",
    "ask": "yellow",
    "reply": "green",
    "read": "cyan",
    "replied": "green",
}


def name(agent: str) -> Span:
    return agent, f"bold {_HUES[formatting.agent_hue(agent) % len(_HUES)]}"


def word(state: str) -> Span:
    return state, _STYLES.get(state, "dim")


def note(text: str) -> Block:
    return [(text, "dim")]


def messages(found: Iterable[Message]) -> Iterator[Block]:
    for one in found:
        yield from message(one)


def message(one: Message, receipts: Sequence[Receipt] = ()) -> Iterator[Block]:
    if one.kind == "system":
        yield note(f"{_when(one.at)} · {one.body}")
        return
    to = [span for recipient in one.to for span in (", ", name(recipient))][1:]
    marks = [
        f"×{one.repeats}" if one.repeats > 1 else "",
        "redelivered" if one.redelivered else "",
        formatting.receipt_mark(receipts) if receipts else "",
    ]
    yield [
        *((f"{_when(one.at)} ", "dim"), name(one.sender), " → ", *to, "  ", word(one.kind)),
        (f"  #{one.id} thread {one.thread_id}" + "".join(f"  {m}" for m in marks if m), "dim"),
        f"  subject: {one.subject}" if one.subject else "",
    ]
    yield Quote(one.body)
    if one.cut:
        yield note(
            f"{count_of(one.cut, 'more character')}: "
            f"morse thread {one.thread_id} --message {one.id} --offset {len(one.body)}"
        )


def roster(agents: Sequence[Agent], room: str) -> Block:
    if not agents:
        return note(f"Nobody has joined {room}. Start an agent with `morse join NAME`.")
    return Table(("name", "presence", "status", "unread", "seen", "about"), list(map(_row, agents)))


def _row(agent: Agent) -> list[Span]:
    skills = f"[{', '.join(agent.skills)}]" if agent.skills else None
    about = (agent.role or agent.description, skills, agent.harness, shapes.note(agent))
    return [
        name(agent.name),
        (f"{formatting.PRESENCE_MARKS[agent.presence]} {agent.presence}", _STYLES[agent.presence]),
        ("person", "dim") if agent.is_operator else word(agent.status),
        str(agent.unread or ""),
        (formatting.ago(time.time() - agent.seen_at), "dim"),
        " · ".join(filter(None, about)),
    ]


def _when(at: float) -> str:
    then = time.localtime(at)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)
