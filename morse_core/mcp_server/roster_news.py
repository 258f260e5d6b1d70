"""Reports who has arrived, changed or departed, so that a connection hears each change once."""

from collections.abc import Mapping

from morse_core.api import shapes
from morse_core.api.shapes import Shape
from morse_core.mcp_server import fitting
from morse_core.types.agents import Agent

Told = dict[str, Agent | None]
"""Each agent as the connection last heard of it, by name. `None` means not heard of yet."""


class RosterNews:
    def __init__(self) -> None:
        self._told: Told = {}

    def catch_up(self, roster: Mapping[str, Agent]) -> Told:
        """Records that the whole roster was shown. Returns what `take_back` needs."""
        before = {name: self._told.get(name) for name in roster}
        self._told.update(roster)
        return before

    def take_back(self, before: Told) -> None:
        """Marks changes as untold again, because the result that carried them never arrived."""
        self._told.update(before)

    def take(self, roster: Mapping[str, Agent], own_name: str, space: int) -> tuple[Shape, Told]:
        """Returns the untold changes that fit in `space`, and what `take_back` needs to undo that.

        The other changes wait for the next result.
        """
        news: dict[str, list[object]] = {}
        before: Told = {}
        for name, agent in roster.items():
            known = self._told.get(name)
            if agent is known or name == own_name:
                continue
            changes = _changes(known, agent)
            if fitting.size(changes) > space:
                changes = {
                    k: fitting.brief(v) if k != "departed" else v for k, v in changes.items()
                }
            space -= fitting.size(changes)
            if space < 0:
                break
            for key, change in changes.items():
                news.setdefault(key, []).append(change)
            before[name], self._told[name] = known, agent
        return news, before


def _changes(known: Agent | None, agent: Agent) -> Shape:
    """Returns how an agent differs from what was last told: `arrived`, `changed` or `departed`."""
    now = shapes.agent(agent, presence=False)
    if known is None or (agent.online and not known.online):
        return {"arrived": now}
    was = shapes.agent(known, presence=False)
    keys = [key for key in was | now if key != "online" and was.get(key) != now.get(key)]
    return shapes.said(
        changed=keys and {"name": agent.name} | {key: now.get(key, "") for key in keys},
        departed=known.online and not agent.online and agent.name,
    )
