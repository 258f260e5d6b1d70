"""A clock for tests of what depends on time."""

from morse_core.system.clock import Moment


class Clock:
    """A clock that moves only when told to.

    Commands have the real clock, and what they make of this one's readings must not change from
    run to run. So its date is in the past, and its monotonic time is beyond any machine's uptime.
    """

    def __init__(self, wall=1_737_100_800.0, steady=1e9):
        self.wall, self.steady = wall, steady

    def __call__(self):
        return Moment(self.wall, self.steady)

    def advance(self, seconds):
        self.wall += seconds
        self.steady += seconds
