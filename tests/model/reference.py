"""What a room should do, in lists and flags. It shares no code with morse."""

from dataclasses import dataclass


@dataclass
class Copy:
    """One message for one reader."""

    id: int
    thread: int
    sender: str
    reader: str
    body: str
    at: float
    is_ask: bool
    is_conversation: bool
    crossed: tuple = ()
    is_urgent: bool = False
    while_stopped: bool = False
    state: str = "unread"  # then "in flight", then "read"
    replied: bool = False
    told: bool = False
    inlined: bool = False
    handed: int = 0
    verdict: str = "pending"

    @property
    def receipt(self):
        return "replied" if self.replied else "delivered" if self.state == "unread" else "read"


class Reference:
    def __init__(self):
        self.copies = []
        self.notices = []
        self.awaiting = {}
        self.stopped = {}  # by name: whether a park has ended to say so

    def of(self, reader, state="unread"):
        return [c for c in self.copies if (c.reader, c.state) == (reader, state)]

    def file(self, message_id, thread, sender, reader, body, now, *, is_ask, urgent, talk):
        """Returns the ids that it crosses."""
        answers = self._mark_replied(sender, reader, thread)
        lately = [c for c in self._open_asks(sender, reader) if now - c.at < 60]
        back = [
            c
            for c in self._open_asks(reader, sender)
            if now - c.at < 60 or self.awaiting.get(reader) == c.id
        ]
        talk = talk or answers or (is_ask and bool(back or not lately))
        unseen = [c.id for c in self.of(sender) if c.sender == reader and not c.inlined]
        marks = tuple(unseen[-3:]), urgent, reader in self.stopped
        self.copies.append(
            Copy(message_id, thread, sender, reader, body, now, is_ask, talk, *marks)
        )
        return unseen

    def hand_over(self, reader, entries, reply=None):
        """Checks that a result is all of the unread mail, in order, with repeats flagged."""
        assert [e.id for e in entries] == sorted(e.id for e in entries), "order kept"
        for entry in [*filter(None, [reply]), *entries]:
            left = [c for c in self.of(reader) if c.id >= entry.id and c.sender == entry.sender]
            run = left[: entry.repeats]
            assert [c.id for c in run[:1]] == [entry.id], "nothing repeated unless flagged"
            assert [c.body for c in run] == [entry.body] * entry.repeats, "nothing lost"
            assert entry.redelivered == any(c.handed for c in run), (
                "nothing repeated unless flagged"
            )
            assert entry.crossed == run[-1].crossed, "crossings are true"
            for copy in run:
                copy.state, copy.handed = "in flight", copy.handed + 1
        assert not self.of(reader), "nothing lost"

    def settle(self, reader, *, arrived):
        for copy in self.of(reader, "in flight"):
            copy.state = "read" if arrived else "unread"
            if not arrived:
                copy.replied, copy.told = False, copy.inlined

    def notice(self, reader, now):
        self.notices.append((reader, now))
        assert self.notices_lately(reader, now) <= 6, "no seventh notice"

    def notices_lately(self, reader, now):
        return sum(who == reader and now - at < 60 for who, at in self.notices)

    def _open_asks(self, asker, asked):
        return [
            c
            for c in self.copies
            if c.is_ask and not c.replied and (c.sender, c.reader) == (asker, asked)
        ]

    def _mark_replied(self, writer, reader, thread):
        answers = False
        for copy in self.copies:
            if (copy.reader, copy.sender, copy.thread) == (writer, reader, thread):
                seen_anyway = copy.id == thread or copy.inlined
                if not copy.replied and (seen_anyway or copy.state != "unread"):
                    copy.replied, answers = True, answers or copy.is_ask
                    copy.state = "read" if seen_anyway else copy.state
        return answers
