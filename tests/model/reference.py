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
    state: str = "unread"  # then "in flight" or "in a wake", then "read"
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
        self.in_turn = set()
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

    def hand_over(self, reader, entries, reply=None, *, leaves_shown=False):
        """Checks that a result is all of the unread mail, in order, with repeats flagged."""
        self._take(reader, filter(None, [reply]), "in flight", leaves_shown)
        self._take(reader, entries, "in flight", leaves_shown)
        assert all(leaves_shown and c.inlined for c in self.of(reader)), "nothing lost"

    def wake(self, reader, entries, announced):
        """Checks that a wake has the mail that it announces, and none that a notice has shown."""
        assert not any(entry.inlined for entry in entries), "shown mail is not news"
        self._take(reader, entries, "in a wake", leaves_shown=True)
        assert {c.id for c in self.of(reader, "in a wake")} >= {*announced}, "nothing lost"
        self.in_turn.add(reader)

    def _take(self, reader, entries, state, leaves_shown):
        entries = list(entries)
        assert [e.id for e in entries] == sorted(e.id for e in entries), "order kept"
        for entry in entries:
            left = [
                c
                for c in self.of(reader)
                if c.sender == entry.sender
                and (c.id == entry.id or (c.id > entry.id and not (leaves_shown and c.inlined)))
            ]
            run = left[: entry.repeats]
            assert [c.id for c in run[:1]] == [entry.id], "nothing repeated unless flagged"
            assert [c.body for c in run] == [entry.body] * entry.repeats, "nothing lost"
            assert entry.redelivered == any(c.handed for c in run), (
                "nothing repeated unless flagged"
            )
            assert entry.crossed == run[-1].crossed, "crossings are true"
            for copy in run:
                copy.state, copy.handed = state, copy.handed + 1

    def settle(self, reader, *, arrived, state="in flight"):
        for copy in self.of(reader, state):
            copy.state = "read" if arrived else "unread"
            if not arrived:
                copy.replied, copy.told = False, copy.inlined

    def activity(self, name, *, is_up, is_stuck):
        asks = {c.id for c in self.copies if c.is_ask and not c.replied and c.sender == name}
        applies = {
            "crashed": not is_up,
            "stopped": name in self.stopped,
            "stuck": is_stuck,
            "waiting": self.awaiting.get(name) in asks,
            "working": name in self.in_turn and name not in self.awaiting,
        }
        return next((state for state in applies if applies[state]), "waiting" if asks else "idle")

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
