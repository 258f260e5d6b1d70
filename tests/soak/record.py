"""What the soak's threads note for the checkers, and the little else that they share."""

import threading
import time
from collections import Counter

_SENDERS_AT_ONCE = 2


class Record:
    def __init__(self, *, is_remote):
        self.is_remote, self.is_stormy = is_remote, False
        self.told, self.got, self.errors, self.task_events = [], [], [], []
        self.added = {}
        """For each task's title: what it waits on, and the outcome of adding it."""
        self.stops = {}
        """Each agent's stop note, from after the stop is made until before it is lifted."""
        self.counts = Counter(filed=0, stops_ignored=0, lock_errors=0)
        self.unpaused = threading.Event()
        self.unpaused.set()
        self.senders = threading.Semaphore(_SENDERS_AT_ONCE)
        """Held for a burst. More senders would spend the time on retrying for the write lock."""
        self._lock = threading.Lock()

    def count(self, name, more=1):
        with self._lock:
            self.counts[name] += more

    def tell(self, told):
        self.told.append(told)
        self.count("filed", told.outcome == "filed")

    def outcome_of(self, error):
        """What an error says of its call. One that the soak's harm does not explain is noted."""
        if "Cannot reach the server" in error or "Cannot connect to the database" in error:
            self.count("gave_up")
        elif "held by a live process" in error and self.is_remote:
            # The server has yet to learn, over a harmed link, that its last holder died.
            self.count("name_not_yet_free")
            time.sleep(0.5)
        elif "is locked" in error:
            self.count("lock_errors")
        else:
            self.errors.append(error)
        if "is unknown" in error:
            return "unknown"
        return "filed" if "had been filed" in error else "refused"
