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
        """Seconds since an earlier steady reading. Infinite if that reading is the greater,
        since it must then be from before a reboot."""
        return self.steady - steady if steady <= self.steady else math.inf


Clock = Callable[[], Moment]


def system_clock() -> Moment:
    return Moment(time.time(), time.monotonic())


_server_is_ahead = 0.0


def follow_server(now: float) -> None:
    global _server_is_ahead
    _server_is_ahead = now - time.time()


def age_of(wall: float) -> float:
    """For showing. In a server's room, only the server's clock counts."""
    return time.time() + _server_is_ahead - wall
