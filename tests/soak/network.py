"""The mail soak through a server, which is killed while links to it are harmed."""

import random
import time

import psutil

from tests.soak import storm
from tests.soak.notices import CEILING, Notices
from tests.support import proxy

_HARM_EVERY_SECONDS = 0.5


def soak(room, *, host_kills, seed=1, **sizes):
    with proxy.in_a_thread(int(room.serve().url.rpartition(":")[2])) as between:
        room.env["MORSE_URL"] = between.url
        harm = _Harm(room, between, host_kills, random.Random(seed))
        figures = storm.soak(room, **sizes, seed=seed, also=harm.step)
    notices = {"most_notices_in_a_minute": harm.notices.most_in_a_minute}
    return figures | harm.counts | harm.memory() | notices


def failures(figures):
    bounds = {
        "most_notices_in_a_minute": figures["most_notices_in_a_minute"] <= CEILING,
        "host_memory_growth_mb": figures["host_memory_growth_mb"] < 5,
    }
    return storm.failures(figures) | {name: figures[name] for name, ok in bounds.items() if not ok}


class _Harm:
    """The server is killed in the first two thirds, so that a leak has the last to show in."""

    def __init__(self, room, between, host_kills, dice):
        self.room, self.between, self.host_kills, self.dice = room, between, host_kills, dice
        self.counts = dict.fromkeys(("host_kills", "cuts", "stalls", "half_closes"), 0)
        self.next_at, self.notices, self.megabytes = 0, Notices(room), []

    def step(self, progress):
        if self.counts["host_kills"] < min(self.host_kills, int(self.host_kills * progress * 1.5)):
            self.room.restart_host()
            self.counts["host_kills"] += 1
            self.next_at, self.megabytes = time.monotonic() + 1, [self._host_megabytes()]
        if time.monotonic() >= self.next_at:
            self.next_at = time.monotonic() + _HARM_EVERY_SECONDS
            self.between.loop.call_soon_threadsafe(self._harm_a_link)
            self.megabytes.append(self._host_megabytes())
            self.notices.read()

    def memory(self):
        """From halfway through the last server's life, when its caches have filled."""
        growth = self.megabytes[-1] - self.megabytes[len(self.megabytes) // 2]
        return {
            "host_memory_mb": round(self.megabytes[-1]),
            "host_memory_growth_mb": round(growth, 1),
        }

    def _host_megabytes(self):
        return psutil.Process(self.room.host.pid).memory_info().rss / storm.MIB

    def _harm_a_link(self):
        if self.between.links:
            link = self.dice.choice(self.between.links)
            how = min(("cuts", "stalls", "half_closes"), key=self.counts.get)
            self.counts[how] += 1
            if how == "cuts":
                link.cut()
            elif how == "stalls":  # now and then for so long that the server gives the client up
                link.stall(22 if self.counts[how] % 50 == 0 else self.dice.uniform(0.1, 2))
            else:
                link.half_close(towards_client=self.dice.random() < 0.5)
