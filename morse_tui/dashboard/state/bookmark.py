"""Tracks where in the log the person left off.

A dashboard may follow the log with nobody watching. So the mark moves only when the person does
something, such as pressing a key, and then it moves to the last message on the screen.
"""

import time

from morse_core.service.interfaces import Queries
from morse_core.types.log import Filter, IdRange
from morse_core.types.overview import LeftOff
from morse_tui.dashboard.panes.log.pager import MOST_UNSEEN

AWAY_SECONDS = 120


class Bookmark:
    def __init__(self) -> None:
        self.seen = LeftOff()
        """The last message that was on the screen at the person's latest activity."""
        self.line = LeftOff()
        """Where the log draws its line. It stays put until the person has been away again."""
        self.since_line = 0
        """The number of messages that arrived after the line while the person was away."""
        self.is_loaded = False
        self._counted_to = 0
        self._active_at = time.monotonic()

    async def catch_up(self, queries: Queries) -> None:
        """Loads the saved mark. At the start, and while the person is away, counts what is new."""
        if not self.is_loaded:
            self.seen, self.is_loaded = await queries.left_off(), True
        elif time.monotonic() - self._active_at < AWAY_SECONDS:
            return
        if not self.seen.at:
            return
        is_new = self.line != self.seen
        counted = 0 if is_new else self.since_line
        seen, after = self.seen, self.seen.message_id if is_new else self._counted_to
        if new := await queries.ids(Filter(), IdRange(MOST_UNSEEN - counted, after=after)):
            self.line, self.since_line, self._counted_to = seen, counted + len(new), new[-1]

    def note_activity(self, last_shown: int, now: float) -> bool:
        """Records the person's activity, and returns whether that has moved the mark."""
        self._active_at = time.monotonic()
        is_further = last_shown > self.seen.message_id or not self.seen.at
        if moved := self.is_loaded and is_further:
            self.seen = LeftOff(last_shown, now)
        return moved
