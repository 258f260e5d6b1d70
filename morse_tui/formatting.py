"""The marks, colours and words that the commands and the dashboard share."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

from morse_core import names
from morse_core.system.clock import age_of
from morse_core.text import some_of
from morse_core.types.agents import Activity, Agent, Presence, Usage
from morse_core.types.code import Changes, Discarded
from morse_core.types.mail import Message, Reason, Receipt
from morse_core.types.overview import Overview

HUES = 8
_HUE_SEED = 11  # with this seed, the usual short names (api, web, db, qa, ci) differ in colour
PRESENCE_WORDS: dict[Presence, str] = {"parked": "parked", "busy": "online", "offline": "offline"}
"""The word shown for each presence. `busy` only means "not parked", so it is shown as "online"."""
ACTIVITY_MARKS: dict[Activity, str] = {
    "crashed": "✗",
    "stopped": "⊘",
    "offline": "○",
    "stuck": "▲",
    "waiting": "◌",
    "working": "◐",
    "idle": "●",
}
_STATE_ORDER: tuple[Activity, ...] = (
    *("working", "waiting", "idle"),
    *("stuck", "crashed", "stopped", "offline"),
)
_PROBLEM_WORDS = {"permission": "needs permission", "error": "hit an error"}
_AWAITED_NAMED = 3
REASON_SENTENCES: dict[Reason, str] = {
    "duplicate": "It repeated its sender's last message word for word.",
    "muted": "Its reader had muted the sender or the thread.",
    "offline": "Its reader was offline, and is told on return.",
    "rate_limited": "Its reader had had six notices in the last minute.",
    "coalesced": "It shared another message's notice.",
    "stopped": "Its reader had been stopped, and is told on resuming.",
}


def agent_hue(name: str) -> int:
    """Returns the number of an agent's colour. Unlike `hash`, it is the same in every process."""
    return zlib.crc32(names.key(name).encode(), _HUE_SEED) % HUES


def telling_subject(message: Message) -> str:
    """Returns a message's subject, or nothing if it only repeats the start of the body."""
    subject = message.subject or ""
    words = subject.casefold().rstrip(".… ").split()
    # A subject that ends in an ellipsis may have been cut within a word.
    ending = "" if subject.endswith(("…", "...")) else r"(?!\w)"
    start = r"\s*" + r"\s+".join(map(re.escape, words)) + ending
    return "" if words and re.match(start, message.body.casefold()) else subject


def receipt_mark(receipts: Sequence[Receipt]) -> str:
    """Returns a lone recipient's state, or a count such as `read 2/3` for several."""
    if len(receipts) > 1:
        return f"read {sum(one.state != 'delivered' for one in receipts)}/{len(receipts)}"
    return "".join(map(receipt_word, receipts))


def receipt_word(receipt: Receipt) -> str:
    """Returns how far a message has got. `shown` is unread mail that a notice has quoted."""
    if receipt.state == "delivered" and receipt.inlined:
        return "shown"
    return "held" if receipt.held else receipt.state


def state(agent: Agent) -> str:
    """Returns an agent's one state in a few words, such as `working 12m` or `waiting on api`."""
    if agent.is_operator:
        return "person" if agent.online else "person, away"
    if agent.activity == "waiting" and agent.waiting_on:
        return f"waiting on {some_of(agent.waiting_on, _AWAITED_NAMED)}"
    if agent.activity == "working" and agent.turn_at and age_of(agent.turn_at) >= 60:
        return f"working {ago(age_of(agent.turn_at))}"
    return agent.activity


def state_reason(agent: Agent) -> str:
    """Returns why an agent is in its state, to show beside its name. It is often empty."""
    if agent.activity == "stopped":
        return f"stop {agent.stop}" + (f": {agent.stop_note}" if agent.stop_note else "")
    if agent.reason:
        # A row that goes on `→` or `and` is about several agents, and needs its first name.
        alone = agent.reason.removeprefix(f"{agent.name} ")
        return agent.reason if alone.startswith(("→ ", "and ")) else alone
    return _PROBLEM_WORDS[agent.problem] if agent.problem else ""


def context_used(usage: Usage | None) -> str:
    """Returns a conversation's size: as a share of its window, or in tokens if that is unknown."""
    if usage is None or usage.context is None:
        return ""
    return f"{usage.context / usage.window:.0%}" if usage.window else short_count(usage.context)


def tokens_used(usage: Usage | None) -> str:
    """Returns the tokens and cost that a harness has told, such as `12k in, 3.4k out, $0.42`."""
    used = usage or Usage()
    counts = {"in": used.input, "cached": used.cached, "out": used.output}
    parts = [f"{short_count(n)} {word}" for word, n in counts.items() if n is not None]
    if used.cost is not None:
        parts.append("<$0.01" if 0 < used.cost < 0.01 else f"${used.cost:,.2f}")
    return ", ".join(parts)


def short_count(number: int) -> str:
    """Returns a count to three figures, such as `950`, `3.4k` or `12.1M`."""
    rounded = float(f"{number:.3g}")
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return str(number)


def natural_key(name: str) -> list[str | int]:
    """Returns a key that sorts names as a person would, with `agent2` before `agent10`."""
    parts = re.split(r"(\d+)", names.key(name))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def count_states(agents: Sequence[Agent]) -> dict[Activity, int]:
    """Returns how many agents are in each state that occurs, in the order that they are shown."""
    counts = Counter(agent.activity for agent in agents)
    return {state: counts[state] for state in _STATE_ORDER if counts[state]}


def unlisted_problem(agents: Sequence[Agent]) -> str | None:
    """Returns why all is not well, though nothing is listed as needing the person.

    A permission prompt is listed only after a while, and a row can be dismissed.
    """
    found = {agent.problem for agent in agents}
    return next((f"an agent {said}" for one, said in _PROBLEM_WORDS.items() if one in found), None)


def roster_order(overview: Overview) -> list[Agent]:
    """Returns the agents that need the person, then those online, then those offline, then people.

    Each group is in natural order.
    """
    needy = {name for stall in overview.stalls for name in stall.agents}
    needy |= {one.message.sender for one in overview.questions if one.room == overview.room}
    return sorted(
        overview.agents,
        key=lambda a: (a.is_operator, a.name not in needy, not a.online, natural_key(a.name)),
    )


def ago(seconds: float) -> str:
    """Returns an age in its largest whole unit, such as `3h`, or `now` if under a minute."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"


def how_to_get_back(work: Discarded) -> str:
    return f"To get it back: git branch {work.agent}-discarded {work.saved_as}"


def changed_lines(changes: Changes | None) -> str:
    """Returns an agent's changes in a few characters, such as `+120 −8`, or nothing for none."""
    return f"+{changes.added:,} −{changes.removed:,}" if changes and changes.file_count else ""
