"""The text of the roster's rows and of the counters, for `morse status` and the dashboard."""

from typing import NamedTuple

from morse_core.rules.attention import CEILING
from morse_core.types.agents import Agent, Usage
from morse_core.types.mail import Counters, Reason
from morse_tui import formatting

_NEAR_CEILING = CEILING - 2
REASON_WORDS: dict[Reason, str] = {
    "duplicate": "repeated",
    "muted": "muted",
    "offline": "while offline",
    "rate_limited": "over the limit",
    "coalesced": "shared a notice",
    "stopped": "while stopped",
}
"""Why a message had no notice of its own, in words that follow a count."""


class Cells(NamedTuple):
    """One agent's row. The fields' names are the headings, and an unknown figure is empty.

    No cell holds free text, so all are safe to print.
    """

    name: str
    state: str
    task: str
    changes: str
    context: str
    tokens: str
    notices: str


def cells(agent: Agent) -> Cells:
    return Cells(
        name=agent.name,
        state=formatting.state(agent),
        task=task_ids(agent),
        changes=formatting.changed_lines(agent.changes),
        context=formatting.context_used(agent.usage),
        tokens=total_tokens(agent.usage),
        notices=notices_near_ceiling(agent),
    )


def task_ids(agent: Agent) -> str:
    """Returns the first task that an agent has taken, and how many more, such as `#12 +2`."""
    if not agent.tasks:
        return ""
    first, *others = agent.tasks
    return f"#{first} +{len(others)}" if others else f"#{first}"


def total_tokens(usage: Usage | None) -> str:
    """Returns the tokens in, cached and out as one figure, such as `1.2M`."""
    counts = (usage.input, usage.cached, usage.output) if usage else ()
    known = [count for count in counts if count is not None]
    return formatting.short_count(sum(known)) if known else ""


def notices_near_ceiling(agent: Agent) -> str:
    """Returns an agent's notices in the last minute, such as `5/6`, once they near the ceiling."""
    return f"{agent.notices}/{CEILING}" if agent.notices >= _NEAR_CEILING else ""


def kept_quiet(counters: Counters) -> str:
    """Returns how many deliveries had no notice of their own, such as `3 of 40 kept quiet`."""
    return f"{sum(counters.suppressed.values()):,} of {counters.deliveries:,} kept quiet"


def quiet_reasons(counters: Counters) -> list[str]:
    """Returns each reason that occurred with its count, such as `3 muted`, commonest first."""
    commonest = sorted(counters.suppressed.items(), key=lambda item: -item[1])
    return [f"{count:,} {REASON_WORDS[reason]}" for reason, count in commonest if count]
