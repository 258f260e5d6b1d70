"""Keeps the lists in a result, other than mail, within what a harness will pass on whole."""

import json
from collections.abc import Iterable, Sequence

from morse_core.api.shapes import Shape
from morse_core.rules.paging import weight

ROSTER_BESIDE_MAIL = 12_000
_SHORT_TEXT = 80
_SHORT_SKILLS = 8


def size(shape: object) -> int:
    """At least the encoded size in either format: TOON indents about as much as this does."""
    return weight(json.dumps(shape, ensure_ascii=False, separators=(",      ", ": ")))


def first_that_fit(shapes: Iterable[Shape], space: int) -> list[Shape]:
    taken = []
    for shape in shapes:
        space -= size(shape)
        if space < 0:
            break
        taken.append(shape)
    return taken


def roster(agents: Sequence[Shape], space: int) -> list[Shape]:
    """Shortens every entry before it drops any agent, and drops offline agents first."""
    for version in (agents, map(brief, agents)):
        if len(fitted := first_that_fit(version, space)) == len(agents):
            return fitted
    bare = [{key: agent[key] for key in ("name", "status", "online")} for agent in agents]
    return first_that_fit(sorted(bare, key=lambda agent: not agent["online"]), space)


def brief(agent: Shape) -> Shape:
    def shorter(key: str, value: object) -> object:
        if isinstance(value, str) and key != "name" and len(value) > _SHORT_TEXT:
            return value[:_SHORT_TEXT] + "…"
        return value[:_SHORT_SKILLS] if isinstance(value, list) else value

    return {key: shorter(key, value) for key, value in agent.items()}
