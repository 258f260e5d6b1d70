"""Recognises the log's lines about joining and leaving, and sums up a run of them in one line."""

import re
from collections import defaultdict
from collections.abc import Iterable

from morse_core.text import some_of
from morse_core.types.mail import Message

_LINE = re.compile(r"(\S+) (joined|is back|left|went offline|went quiet)")
_NAMED = 3


def is_coming_or_going(message: Message) -> bool:
    return message.kind == "system" and _LINE.fullmatch(message.body) is not None


def summary(bodies: Iterable[str]) -> str:
    """Returns a line such as `api, web joined · db went offline and came back`.

    Each agent is named once, with the last two things that it did.
    """
    moves: defaultdict[str, list[str]] = defaultdict(list)
    for body in bodies:
        name, _, move = body.partition(" ")
        moves[name].append("came back" if move == "is back" else move)
    movers: defaultdict[str, list[str]] = defaultdict(list)
    for name, own in moves.items():
        movers[" and ".join(dict.fromkeys(own[-2:]))].append(name)
    return " · ".join(f"{some_of(names, _NAMED)} {what}" for what, names in movers.items())
