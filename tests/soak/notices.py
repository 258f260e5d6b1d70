"""Watches the ceiling from the running totals, which the rule that keeps it does not read."""

import time
from collections import deque

CEILING = 6


class Notices:
    def __init__(self, room):
        self.room, self.readings, self.most_in_a_minute = room, deque(), 0

    def read(self):
        before = time.monotonic()
        totals = dict(self.room.sql("SELECT agent_id, total FROM tallies WHERE name = 'notices'"))
        self.readings.append((before, totals))
        while len(self.readings) > 1 and time.monotonic() - self.readings[0][0] >= 60:
            self.readings.popleft()
        earlier = self.readings[0][1]
        given = (total - earlier.get(agent, 0) for agent, total in totals.items())
        self.most_in_a_minute = max([self.most_in_a_minute, *given])
