"""The mail soak on three servers, which are replaced while PostgreSQL crashes and fails over."""

import random
import time

from tests.soak import storm
from tests.soak.balancer import Balancer
from tests.soak.notices import CEILING, Notices
from tests.store.postgres.cluster import Cluster
from tests.support import Room

_READ_EVERY_SECONDS = 0.5


def soak(folder, *, host_kills, crashes, seed=1, **sizes):
    with Cluster() as primary:
        standby = primary.add_standby()
        with (
            Room(folder, database=primary.new_database(standby)) as room,
            Balancer(room, servers=3) as balancer,
        ):
            harm = _Harm(room, balancer, primary, standby, random.Random(seed))
            harm.plan(host_kills, crashes)
            figures = storm.soak(room, **sizes, seed=seed, also=harm.step)
            return figures | harm.figures()


def failures(figures):
    bounds = {
        "most_notices_in_a_minute": figures["most_notices_in_a_minute"] <= CEILING,
        "hosts_alive": figures["hosts_alive"],
        "failovers": figures["failovers"] == 1,
    }
    return storm.failures(figures) | {name: figures[name] for name, ok in bounds.items() if not ok}


class _Harm:
    def __init__(self, room, balancer, primary, standby, dice):
        self.balancer, self.primary, self.standby, self.dice = balancer, primary, standby, dice
        self.counts = dict.fromkeys(("host_kills", "database_crashes", "failovers"), 0)
        self.notices, self.read_at, self.due = Notices(room), 0, []

    def plan(self, host_kills, crashes):
        """By the share of the mail that is filed, so that the room must recover from each fault."""
        due = [(0.9 * (n + 0.5) / host_kills, self._replace_a_server) for n in range(host_kills)]
        due += [(0.7 * (n + 1) / (crashes + 1), self._crash) for n in range(crashes)]
        self.due = sorted([*due, (0.7, self._fail_over)], key=lambda fault: fault[0])

    def step(self, progress):
        while self.due and self.due[0][0] <= progress:
            self.due.pop(0)[1]()
        if time.monotonic() >= self.read_at:
            self.read_at = time.monotonic() + _READ_EVERY_SECONDS
            self.notices.read()

    def figures(self):
        return self.counts | {
            "most_notices_in_a_minute": self.notices.most_in_a_minute,
            "links_by_host": self.balancer.links(),
            "hosts_alive": self.balancer.are_all_alive(),
        }

    def _replace_a_server(self):
        self.balancer.replace(self.counts["host_kills"])
        self.counts["host_kills"] += 1

    def _crash(self):
        """The second outage is long enough for calls and servers' leases to run out."""
        self.primary.crash()
        time.sleep(35 if self.counts["database_crashes"] == 1 else self.dice.uniform(0, 3))
        self.primary.start()
        self.counts["database_crashes"] += 1

    def _fail_over(self):
        self.primary.crash()
        self.standby.promote()
        self.counts["failovers"] += 1
