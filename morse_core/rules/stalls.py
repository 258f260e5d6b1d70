"""What in a room needs a person. Pure functions of the facts that the store gathers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from morse_core.model import Agent
from morse_core.text import count_of, one_line

UNANSWERED_SECONDS = 300
PILE_MESSAGES = 10
PILE_SECONDS = 120
FLOOD_MESSAGES = 5
FLOOD_SECONDS = 300

StallKind = Literal["cycle", "offline", "died", "unanswered", "pile", "ceiling"]


class OpenAsk(NamedTuple):
    thread_id: str
    asker: str
    asked: str
    read_at: float | None


class Pile(NamedTuple):
    """An agent's unread mail, without duplicates or chatter that it has seen inlined."""

    agent: str
    count_at_least: int
    oldest_at: float


class Flood(NamedTuple):
    """A sender's recent mail that was held at the ceiling, on one thread or on many."""

    sender: str
    thread_id: str | None
    held: int


class Stall(NamedTuple):
    kind: StallKind
    agents: tuple[str, ...]
    thread_id: str | None
    text: str
    """One line, safe to print."""

    @property
    def key(self) -> tuple[object, ...]:
        """The same while the stall lasts, even if its numbers change or its chain grows."""
        return self.kind, self.agents[-1:], self.thread_id


def has_converged(roster: Sequence[Agent]) -> bool:
    """An agent parked on an ask reads `blocked`, so the room has not converged."""
    agents = [agent for agent in roster if not agent.is_operator]
    return bool(agents) and all(agent.status == "done" for agent in agents)


def find(
    roster: Sequence[Agent],
    asks: Sequence[OpenAsk],
    piles: Sequence[Pile],
    floods: Sequence[Flood],
    now: float,
) -> list[Stall]:
    """Most urgent first. A question for the operator is mail, not a stall."""
    agents = {agent.name: agent for agent in roster if not agent.is_operator}
    live = [ask for ask in asks if ask.asked in agents]
    floods = () if has_converged(roster) else floods
    cycles = list(_cycles(agents))
    stuck = _without_links_of(
        (c.agents + c.agents[:1] for c in cycles), _stuck_asks(agents, live, now)
    )
    found = [
        *cycles,
        *_without_links_of((stall.agents[:-1] for stall in stuck), stuck),
        *(_death(a) for a in agents.values() if a.status == "working" and not a.online),
        *_piles(agents, piles, now),
        *(_flood(flood) for flood in floods if flood.held >= FLOOD_MESSAGES),
    ]
    return list({(stall.kind, stall.text): stall for stall in found}.values())


def _cycles(agents: Mapping[str, Agent]) -> Iterator[Stall]:
    """The shortest cycle through each waiting agent, reported once."""
    reported: set[str] = set()
    for start in agents:
        paths: list[tuple[str, ...]] = [(start,)]
        seen: set[str] = set()
        while paths and start not in reported:
            path = paths.pop(0)
            awaited = [name for name in agents[path[-1]].awaiting if name in agents]
            if start in awaited:
                reported.update(path)
                yield Stall(
                    "cycle", path, None, f"{_chain((*path, start))}: each waits on the next"
                )
            paths += [(*path, name) for name in awaited if name not in seen]
            seen.update(awaited)


def _stuck_asks(
    agents: Mapping[str, Agent], asks: Sequence[OpenAsk], now: float
) -> Iterator[Stall]:
    for ask in asks:
        chain = _waiting_behind(agents, (ask.asker, ask.asked))
        if not agents[ask.asked].online:
            yield Stall("offline", chain, ask.thread_id, f"{_chain(chain)} (offline)")
        elif ask.read_at is not None and now - ask.read_at >= UNANSWERED_SECONDS:
            waited = f"read {_minutes(now - ask.read_at)} ago, no answer"
            yield Stall("unanswered", chain, ask.thread_id, f"{_chain(chain)} ({waited})")


def _without_links_of(chains: Iterable[Sequence[str]], stalls: Iterable[Stall]) -> list[Stall]:
    """Drops asks that are part of a longer chain, which is reported in their place."""
    links = {link for chain in chains for link in pairwise(chain)}
    return [stall for stall in stalls if stall.agents[-2:] not in links]


def _waiting_behind(agents: Mapping[str, Agent], chain: tuple[str, ...]) -> tuple[str, ...]:
    behind = (a.name for a in agents.values() if chain[0] in a.awaiting and a.name not in chain)
    name = next(behind, None)
    return chain if name is None else _waiting_behind(agents, (name, *chain))


def _death(agent: Agent) -> Stall:
    task = f": {one_line(agent.note, 80)}" if agent.note else ""
    return Stall("died", (agent.name,), None, f"{agent.name} died while working{task}")


def _piles(agents: Mapping[str, Agent], piles: Sequence[Pile], now: float) -> Iterator[Stall]:
    for name, count, oldest_at in piles:
        agent = agents.get(name)
        if agent is None or (agent.status == "done" and not agent.online):
            continue
        if count >= PILE_MESSAGES and now - oldest_at >= PILE_SECONDS:
            unread = count_of(agent.unread, "unread message")
            text = f"{name} has {unread}, the oldest for {_minutes(now - oldest_at)}"
            yield Stall("pile", (name,), None, text)


def _flood(flood: Flood) -> Stall:
    who = f"thread {flood.thread_id}" if flood.thread_id else flood.sender
    text = f"{who} keeps hitting the ceiling ({count_of(flood.held, 'message')} held)"
    return Stall("ceiling", () if flood.thread_id else (flood.sender,), flood.thread_id, text)


def _chain(names: Sequence[str]) -> str:
    return " → ".join(names)


def _minutes(seconds: float) -> str:
    return f"{seconds // 60:.0f} min" if seconds < 7200 else f"{seconds // 3600:.0f} h"
