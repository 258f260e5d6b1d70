"""Compares what senders were told with what readers got. It knows nothing of the store."""

from collections import Counter, defaultdict
from typing import NamedTuple


class Told(NamedTuple):
    body: str
    readers: tuple[str, ...]
    outcome: str
    """`filed`, `refused`, or `unknown` when the call was cancelled or its server died."""


class Got(NamedTuple):
    reader: str
    id: int
    body: str
    flagged: bool
    in_turn: bool
    """False for an ask's reply, which is meant to come ahead of other mail."""
    may_lead: bool = False
    """It may come ahead of older mail, though never behind newer mail. See `leaders`."""
    is_offer: bool = False
    """Morse chose the reader of this task, so no sender was told of it."""
    copies: int = 1
    """Unread copies of a message are handed over as one, which could hide a second filing."""


def leaders(ids, *, parked, left_unread):
    """How many of a page's first messages may be what ended a park, ahead of a backlog.

    That takes a park, and more mail than the page held. They come first, and in order.
    """
    if not (parked and left_unread):
        return 0
    return next((n for n in range(1, len(ids)) if ids[n] < ids[n - 1]), len(ids))


def check(told, got):
    """Counts of each way in which a promise could have been broken."""
    faults = Counter(lost=0, unflagged_repeats=0, out_of_order=0, filed_twice=0, never_sent=0)
    seen, folded, ids, latest = set(), set(), defaultdict(set), Counter()
    allowed = {(r, one.body) for one in told if one.outcome != "refused" for r in one.readers}
    for one in got:
        faults["never_sent"] += not one.is_offer and (one.reader, one.body) not in allowed
        faults["unflagged_repeats"] += (one.reader, one.body) in seen and not one.flagged
        if one.in_turn and not one.flagged:
            faults["out_of_order"] += one.id < latest[one.reader]
            if not one.may_lead:
                latest[one.reader] = one.id
        seen.add((one.reader, one.body))
        ids[one.body].add(one.id)
        if one.copies > 1 and not one.is_offer:
            folded.add(one.body)
    faults["filed_twice"] = sum(len(ids[body]) > 1 or body in folded for body in ids)
    for one in told:
        if one.outcome == "filed":
            faults["lost"] += sum((reader, one.body) not in seen for reader in one.readers)
    return dict(faults)
