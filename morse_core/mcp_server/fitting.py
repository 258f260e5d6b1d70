"""Shortens the lists in a result, other than mail, so that no harness cuts the result off."""

import json
from collections.abc import Iterable, Sequence

from morse_core.api.shapes import Shape
from morse_core.rules.paging import weight

ROSTER_BESIDE_MAIL = 12_000
_SHORT_TEXT = 80
_SHORT_SKILLS = 8


def size(shape: object) -> int:
    """Returns an upper bound on a value's encoded size, in JSON or TOON.

    The padded separator stands for TOON's indentation.
    """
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
    """Returns as much of the roster as fits in `space`.

    Every entry is shortened before any agent is dropped, and offline agents are dropped first.
    """
    for version in (agents, map(brief, agents)):
        if len(fitted := first_that_fit(version, space)) == len(agents):
            return fitted
    bare = [{key: agent[key] for key in ("name", "status", "online")} for agent in agents]
    return first_that_fit(sorted(bare, key=lambda agent: not agent["online"]), space)


def brief(agent: Shape) -> Shape:
    """Returns an agent's entry with its long texts and lists cut short."""

    def shorter(key: str, value: object) -> object:
        if isinstance(value, str) and key != "name" and len(value) > _SHORT_TEXT:
            return value[:_SHORT_TEXT] + "…"
        return value[:_SHORT_SKILLS] if isinstance(value, list) else value

    return {key: shorter(key, value) for key, value in agent.items()}
