"""What passes between a member's calls and its session."""

import math
from typing import Literal, NamedTuple

from morse_core.types.agents import Profile


class MemberSpec(NamedTuple):
    """Enough to make a participant, so that a server need not remember one that reconnects."""

    number: int
    kind: Literal["holder", "command", "dashboard"]
    name: str | None
    profile: Profile
    follow_roster: bool = False
    typed: bool = False
    kept: tuple[int, ...] = ()
    """Its latest handovers that arrived, which an earlier server may not have written down."""
    undecided: tuple[int, ...] = ()
    """Handovers whose mail it has, and has yet to keep or give back."""


class Standing(NamedTuple):
    """What each of a member's calls reports, beside its result."""

    room: str | None
    """`None` until the first call."""
    name: str
    unread: int
    stopped: str | bool = False
    """While it is stopped: the note, or `True`."""
    joined_as_new: str | None = None
    """If a call of this connection put a new name on the roster: a sentence that says so."""
    resembles: str | None = None
    """With `joined_as_new`: a name on the roster that is so close that this may be a typo."""


class Process(NamedTuple):
    pid: int
    started: float
    """No earlier than its start, so that a later process with the same id is told apart."""


class NotYet(NamedTuple):
    """What a check returns to go on waiting."""

    look_again_in: float = math.inf
