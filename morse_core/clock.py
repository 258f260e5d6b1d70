"""Two readings of the time: one to show, and one that nobody can set."""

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
        """Seconds since an earlier steady reading. A greater one predates a reboot: long ago."""
        return self.steady - steady if steady <= self.steady else math.inf


Clock = Callable[[], Moment]


def system_clock() -> Moment:
    return Moment(time.time(), time.monotonic())
