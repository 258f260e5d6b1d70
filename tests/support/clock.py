"""A clock for tests of what depends on time."""

from morse_core.system.clock import Moment


class Clock:
    """A clock that moves only when told to."""

    def __init__(self):
        self.wall, self.steady = 1_800_000_000.0, 1000.0

    def __call__(self):
        return Moment(self.wall, self.steady)

    def advance(self, seconds):
        self.wall += seconds
        self.steady += seconds
