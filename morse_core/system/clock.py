"""Two readings of the time: the wall clock to show, and the monotonic clock to measure with."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple


class Moment(NamedTuple):
    wall: float
    steady: float
    """The monotonic clock, which all processes of a machine share. It times the 60 s rules, so
    setting the date neither lengthens a hold nor lifts the ceiling."""

    def since(self, steady: float) -> float:
        """Returns the seconds since an earlier reading of the monotonic clock.

        A reading that is greater than this one must be from before a reboot, and gives infinity.
        """
        return self.steady - steady if steady <= self.steady else math.inf

    def at_least_since(self, steady: float | None) -> float:
        """Returns the seconds that have surely passed since a reading, even across a reboot."""
        return 0.0 if steady is None else max(0.0, self.steady - steady)


Clock = Callable[[], Moment]


def system_clock() -> Moment:
    return Moment(time.time(), time.monotonic())


_server_is_ahead = 0.0


def follow_server(now: float) -> None:
    """Notes the server's time, so that `age_of` goes by the server's clock."""
    global _server_is_ahead
    _server_is_ahead = now - time.time()


def age_of(wall: float) -> float:
    """Returns the seconds since a wall time, to show. In a server's room, its clock counts."""
    return time.time() + _server_is_ahead - wall
