"""What passes between a member's calls and its session."""

import math
from typing import Literal, NamedTuple

from morse_core.types.agents import Profile


class MemberSpec(NamedTuple):
    """Describes a member in full, so that a server need not remember one that reconnects."""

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
    """How a member stands after a call. Every call reports this beside its result."""

    room: str | None
    """The room's name, or `None` until the first call."""
    name: str
    unread: int
    stopped: str | bool = False
    """The stop's note, or `True` for a stop with none, or `False`."""
    joined_as_new: str | None = None
    """A sentence saying that this connection put a new name on the roster, if it did."""
    resembles: str | None = None
    """A name on the roster that is so close to the new name that it may be a typo."""


class Process(NamedTuple):
    """Identifies a process of this machine."""

    pid: int
    started: float
    """A time no earlier than its start, so that a later process with the same id is told apart."""


class NotYet(NamedTuple):
    """What a check returns to go on waiting."""

    look_again_in: float = math.inf
