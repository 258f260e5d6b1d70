"""Works out what in a room needs a person, from the facts that the store gathers.

A fact's time is by the wall clock, and its `steady_age` is by the monotonic clock. The first fails
when the date is set back, and the second at a reboot or during sleep, so the greater age counts.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, get_args

from morse_core.names import thread_id
from morse_core.rules import last_words
from morse_core.rules.activity import SILENT_SECONDS
from morse_core.rules.files import Collision
from morse_core.text import count_of, one_line, some_of
from morse_core.types.agents import Agent, Status
from morse_core.types.code import TaskCode
from morse_core.types.overview import Stall, StallKind

UNANSWERED_SECONDS = 300
PERMISSION_SECONDS = 15
UNTAKEN_SECONDS = 300
LOOP_ASKS = 30
LOOP_SECONDS = 300
PILE_MESSAGES = 10
PILE_SECONDS = 120
FLOOD_MESSAGES = 5
FLOOD_SECONDS = 300


class Condition(NamedTuple):
    """What the store knows of an agent, beyond the roster."""

    status: Status
    """The status that the agent set, which the roster hides while the agent waits on an ask."""
    status_at: float
    departure: str | None
    problem_at: float
    problem_detail: str | None
    is_observed: bool = False
    idle_since: float | None = None
    """When its last turn ended, if it is between turns and awaits nothing."""
    last_words: str | None = None
    retry_at: float | None = None
    """When it will be woken again, if a rate limit ended its turn."""
    in_turn: bool = False
    problem_steady_age: float = 0.0
    idle_steady_age: float = 0.0


class OpenAsk(NamedTuple):
    thread_id: str
    asker: str
    asked: str
    at: float
    is_read: bool
    earlier: int = 0
    """How many earlier asks between the same two agents are reported with this ask."""
    steady_age: float = 0.0


class Loop(NamedTuple):
    agents: tuple[str, str]
    began_at: float


class StuckTask(NamedTuple):
    id: int
    title: str
    changed_at: float
    owner: str | None = None
    cancelled: int | None = None
    """The cancelled task that it waits on."""
    takers: Sequence[str] = ()
    """The agents that may take the task, if it is open."""
    earlier: int = 0
    """How many earlier tasks with the same cause are reported with this task."""
    steady_age: float = 0.0


class Pile(NamedTuple):
    """An agent's unread mail, without duplicates or what a notice has shown it."""

    agent: str
    count_at_least: int
    oldest_at: float
    steady_age: float = 0.0


class Flood(NamedTuple):
    """A sender's recent mail that was held at the ceiling, on one thread or on many."""

    sender: str
    thread_id: str | None
    held: int
    latest: int


class Unreviewed(NamedTuple):
    """An agent's finished tasks whose work has not landed."""

    agent: str
    tasks: Sequence[TaskCode]


class Facts(NamedTuple):
    roster: Sequence[Agent]
    conditions: Mapping[str, Condition]
    asks: Sequence[OpenAsk]
    """For each asker and recipient: the latest open ask, and the latest that is overdue."""
    loops: Sequence[Loop]
    piles: Sequence[Pile]
    floods: Sequence[Flood]
    tasks: Sequence[StuckTask]
    """The tasks that are taken, have long been open, or wait on a cancelled task."""
    collisions: Sequence[Collision]
    unreviewed: Sequence[Unreviewed] = ()


def all_are_done(roster: Sequence[Agent]) -> bool:
    """Returns whether the room has agents and all are done. An agent parked on an ask is not."""
    agents = [agent for agent in roster if not agent.is_operator]
    return bool(agents) and all(agent.status == "done" for agent in agents)


def is_loop(asked_at: Sequence[float], now: float) -> bool:
    """Returns whether two agents are in a loop, given the times of their latest asks."""
    return len(asked_at) >= LOOP_ASKS and 0 <= now - asked_at[-LOOP_ASKS] <= LOOP_SECONDS


def find(facts: Facts, now: float) -> list[Stall]:
    """Returns a room's stalls, most urgent first. A question for a person is not a stall."""
    agents = {agent.name: agent for agent in facts.roster if not agent.is_operator}
    floods = () if all_are_done(facts.roster) else facts.floods
    cycles = list(_cycles(agents, facts.asks))
    stuck = _without_links_of(
        (c.agents + c.agents[:1] for c in cycles), _stuck_asks(agents, facts.asks, now)
    )
    found = [
        *cycles,
        *_without_links_of((stall.agents[:-1] for stall in stuck), stuck),
        *(s for a in agents.values() for s in _agent_stalls(a, facts.conditions[a.name], now)),
        *map(_loop_stall, facts.loops),
        *_pile_stalls(agents, facts.piles, now),
        *(_flood_stall(flood) for flood in floods if flood.held >= FLOOD_MESSAGES),
    ]
    distinct = {(stall.kind, stall.agents or stall.thread_id): stall for stall in found}
    died = {stall.agents[0] for stall in found if stall.kind == "died"}  # whose row names its tasks
    found = [
        *distinct.values(),
        *filter(None, (_task_stall(agents, t, now) for t in facts.tasks if t.owner not in died)),
        *map(_review_stall, facts.unreviewed),
        *map(_collision_stall, facts.collisions),
    ]
    return sorted(found, key=lambda stall: get_args(StallKind).index(stall.kind))


def _cycles(agents: Mapping[str, Agent], asks: Sequence[OpenAsk]) -> Iterator[Stall]:
    """Yields the shortest cycle of waiting agents through each agent, each cycle once."""
    reported: set[str] = set()
    for start in agents:
        paths: list[tuple[str, ...]] = [(start,)]
        seen: set[str] = set()
        while paths and start not in reported:
            path = paths.pop(0)
            awaited = [name for name in agents[path[-1]].awaiting if name in agents]
            if start in awaited:
                reported.update(path)
                text = f"{_chain((*path, start))}: each waits on the next"
                threads = (ask.thread_id for ask in asks if {ask.asker, ask.asked} <= set(path))
                yield Stall("cycle", path, None, text, facts=" ".join(threads))
            paths += [(*path, name) for name in awaited if name not in seen]
            seen.update(awaited)


def _stuck_asks(
    agents: Mapping[str, Agent], asks: Sequence[OpenAsk], now: float
) -> Iterator[Stall]:
    """Yields the asks that are overdue, or whose recipient is offline or retired."""
    waiting = [agent for agent in agents.values() if agent.awaiting]
    for ask in asks:
        chain = _waiting_behind(waiting, (ask.asker, ask.asked))
        asked = agents.get(ask.asked)
        more = f"; and {count_of(ask.earlier, 'earlier ask')}" if ask.earlier else ""
        if asked is None:  # retired, which matters only to an asker that still waits
            if ask.asker in agents and ask.asked in agents[ask.asker].awaiting:
                yield Stall("offline", chain, ask.thread_id, f"{_chain(chain)} (retired)")
        elif not asked.online:
            text = f"{_chain(chain)} (offline{more})"
            yield Stall("offline", chain, ask.thread_id, text, facts=repr(asked.seen_at))
        elif (age := max(now - ask.at, ask.steady_age)) >= UNANSWERED_SECONDS:
            why = "stopped" if asked.stop else "read, no answer" if ask.is_read else "unread"
            waited = f"asked {_duration(age)} ago; {why}{more}"
            yield Stall("unanswered", chain, ask.thread_id, f"{_chain(chain)} ({waited})")


def _without_links_of(chains: Iterable[Sequence[str]], stalls: Iterable[Stall]) -> list[Stall]:
    """Drops asks that are part of a longer chain, which is reported in their place."""
    links = {link for chain in chains for link in pairwise(chain)}
    return [stall for stall in stalls if stall.agents[-2:] not in links]


def _waiting_behind(waiting: Sequence[Agent], chain: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the chain, extended at its front with the agents that wait on its first agent."""
    behind = (a.name for a in waiting if chain[0] in a.awaiting and a.name not in chain)
    name = next(behind, None)
    return chain if name is None else _waiting_behind(waiting, (name, *chain))


def _agent_stalls(agent: Agent, known: Condition, now: float) -> Iterator[Stall]:
    def stall(kind: StallKind, what: str, detail: str | None, *since: float) -> Stall:
        text = f"{agent.name} {what}" + (f": {one_line(detail, 120)}" if detail else "")
        return Stall(kind, (agent.name,), None, text, facts=repr(since))

    problem_age = max(now - known.problem_at, known.problem_steady_age)
    if agent.problem == "permission" and problem_age >= PERMISSION_SECONDS:
        what = "waits at a permission prompt"
        yield stall("permission", what, known.problem_detail, known.problem_at)
    if agent.problem == "error":
        what = "is retrying after an error" if known.in_turn else "ended its turn on an error"
        if known.retry_at:
            rounded_up = max(0, known.retry_at - now) + 59
            what = f"hit a rate limit, and will be woken in {_duration(rounded_up)}"
        yield stall("error", what, known.problem_detail, known.problem_at)
    if known.status == "blocked":
        yield stall("blocked", "is blocked", agent.note, known.status_at)
    if _is_silent(agent, known, now):
        what = f"ended its turn with {_tasks(agent)} in hand{last_words.quote(known.last_words)}"
        yield stall("silent", what, None, known.idle_since or 0)
    # One cause makes one row. For an agent with no hooks that is the `task` row, as it was in 0.2.
    if _has_died(agent, known) and (known.is_observed or not agent.tasks):
        how = "went quiet" if known.departure == "went quiet" else "died"
        what = f"{how} while working" if known.status == "working" else how
        what += f", with {_tasks(agent)} in hand" if agent.tasks else ""
        yield stall("died", what, agent.note, known.status_at, agent.seen_at)


def _is_silent(agent: Agent, known: Condition, now: float) -> bool:
    """Returns whether an agent has stayed between turns with a task, and nothing else says why."""
    is_explained = agent.stop or agent.problem or known.status == "blocked" or not agent.online
    since = known.idle_since
    has_waited = since is not None and max(now - since, known.idle_steady_age) >= SILENT_SECONDS
    return known.is_observed and bool(agent.tasks) and has_waited and not is_explained


def _has_died(agent: Agent, known: Condition) -> bool:
    """Returns whether an agent vanished with work in hand, or while morse was to wake it."""
    is_missed = known.status == "working" or (known.is_observed and agent.activity == "crashed")
    return is_missed and not agent.online and known.departure != "left"


def _tasks(agent: Agent) -> str:
    return f"{'task' if len(agent.tasks) == 1 else 'tasks'} {some_of(list(map(str, agent.tasks)))}"


def _task_stall(agents: Mapping[str, Agent], task: StuckTask, now: float) -> Stall | None:
    if task.cancelled:
        why = f"waits on task {task.cancelled}, which was cancelled"
    elif task.owner:
        if task.owner in agents and agents[task.owner].online:
            return None
        why = f"is taken by {task.owner}, who is offline"
    elif untaken := _why_untaken(agents, task, now):
        why = untaken
    else:
        return None
    more = f" (and {count_of(task.earlier, 'earlier task')})" if task.earlier else ""
    text = f"task {task.id} {why}{more}: {one_line(task.title, 80)}"
    owner = (task.owner,) if task.owner else ()
    return Stall("task", owner, thread_id(task.id), text, facts=repr(task.changed_at))


def _why_untaken(agents: Mapping[str, Agent], task: StuckTask, now: float) -> str | None:
    """Says why an open task is a stall. Returns `None` if its online takers are only busy."""
    online = [agents[name] for name in task.takers if name in agents and agents[name].online]
    idle = [agent.name for agent in online if agent.status in ("idle", "done")]
    if online and not idle:
        return None
    who = f"{idle[0]} is idle" if idle else "nobody online may take it"
    return f"has been open for {_duration(max(now - task.changed_at, task.steady_age))}, and {who}"


def _review_stall(work: Unreviewed) -> Stall:
    latest = max(work.tasks, key=lambda task: task.finishing_order)
    more = f" and {len(work.tasks) - 1:,} more" if len(work.tasks) > 1 else ""
    text = f"{work.agent}'s task {latest.id}{more} to review: {one_line(latest.title, 80)}"
    # A dismissal holds until the agent finishes something newer.
    return Stall("review", (work.agent,), None, text, facts=f"{latest.id} {latest.commit}")


def _collision_stall(collision: Collision) -> Stall:
    first, *rest = collision.paths
    more = f" and {count_of(len(rest), 'other file')}" if rest else ""
    what = "collided on" if len(collision.agents) > 1 else "edited outside its worktree:"
    text = f"{' and '.join(collision.agents)} {what} {one_line(first, 120)}{more}"
    return Stall("collision", collision.agents, None, text, facts=repr(collision.latest_at))


def _loop_stall(loop: Loop) -> Stall:
    rate = f"{LOOP_ASKS} questions in {_duration(LOOP_SECONDS)}"
    text = f"{' and '.join(loop.agents)} keep asking each other (at least {rate})"
    return Stall("loop", loop.agents, None, text, facts=repr(loop.began_at))


def _pile_stalls(agents: Mapping[str, Agent], piles: Sequence[Pile], now: float) -> Iterator[Stall]:
    for name, count, oldest_at, steady_age in piles:
        agent, age = agents.get(name), max(now - oldest_at, steady_age)
        if agent is None or (agent.status == "done" and not agent.online):
            continue
        if count >= PILE_MESSAGES and age >= PILE_SECONDS:
            unread = count_of(agent.unread, "unread message")
            text = f"{name} has {unread}, the oldest for {_duration(age)}"
            yield Stall("pile", (name,), None, text, facts=repr(oldest_at))


def _flood_stall(flood: Flood) -> Stall:
    who = f"thread {flood.thread_id}" if flood.thread_id else flood.sender
    text = f"{who} keeps hitting the ceiling ({count_of(flood.held, 'message')} held)"
    agents = () if flood.thread_id else (flood.sender,)
    return Stall("ceiling", agents, flood.thread_id, text, facts=str(flood.latest))


def _chain(names: Sequence[str]) -> str:
    return " → ".join(names)


def _duration(seconds: float) -> str:
    return f"{seconds // 60:.0f} min" if seconds < 7200 else f"{seconds // 3600:.0f} h"
