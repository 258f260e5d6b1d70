"""Quotes an agent's last words for people, and keeps them from other agents."""

import dataclasses

from morse_core.text import one_line
from morse_core.types.agents import Agent
from morse_core.types.overview import Overview, Stall

KEPT_CHARS = 500
_SHOWN_CHARS = 200
_BEFORE_QUOTE = ", saying: "


def to_keep(text: str) -> str:
    """Returns the end of a turn's text, where any question is, as text that the store can hold."""
    return text.strip()[-KEPT_CHARS:].encode(errors="replace").decode()


def quote(words: str | None) -> str:
    """Returns the ending of a `silent` row, which quotes the end of the words."""
    if not words:
        return ""
    cut = "…" if len(words) > _SHOWN_CHARS else ""
    return f"{_BEFORE_QUOTE}{cut}{one_line(words[-_SHOWN_CHARS:])}"


def hide_in_agent(agent: Agent) -> Agent:
    if agent.last_words is None:
        return agent
    reason = agent.reason and agent.reason.removesuffix(quote(agent.last_words))
    return dataclasses.replace(agent, last_words=None, reason=reason)


def hide(overview: Overview) -> Overview:
    """Returns the overview as an agent may see it."""
    return overview._replace(
        agents=list(map(hide_in_agent, overview.agents)),
        stalls=list(map(_hide_in_stall, overview.stalls)),
        elsewhere=list(map(_hide_in_stall, overview.elsewhere)),
    )


def _hide_in_stall(stall: Stall) -> Stall:
    if stall.kind != "silent":
        return stall
    return stall._replace(text=stall.text.partition(_BEFORE_QUOTE)[0])
