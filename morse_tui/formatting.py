"""The marks, colours and words that the commands and the dashboard share."""

import zlib
from collections.abc import Sequence

from morse_core import names
from morse_core.types.agents import Agent, Presence
from morse_core.types.code import Changes
from morse_core.types.mail import Reason, Receipt
from morse_core.types.overview import Overview

HUES = 8
_HUE_SEED = 11  # with this seed, the usual short names (api, web, db, qa, ci) differ in colour
PRESENCE_MARKS: dict[Presence, str] = {"parked": "●", "busy": "◐", "offline": "○"}
PRESENCE_WORDS: dict[Presence, str] = {"parked": "parked", "busy": "online", "offline": "offline"}
"""The word shown for each presence. `busy` only means "not parked", so it is shown as "online"."""
REASON_SENTENCES: dict[Reason, str] = {
    "duplicate": "It repeated its sender's last message word for word.",
    "muted": "Its reader had muted the sender or the thread.",
    "offline": "Its reader was offline, and is told on return.",
    "rate_limited": "Its reader had had six notices in the last minute.",
    "coalesced": "It shared another message's notice.",
    "stopped": "Its reader had been stopped, and is told on resuming.",
}


def agent_hue(name: str) -> int:
    """Returns the number of an agent's colour. Unlike `hash`, it is the same in every process."""
    return zlib.crc32(names.key(name).encode(), _HUE_SEED) % HUES


def receipt_mark(receipts: Sequence[Receipt]) -> str:
    """Returns a lone recipient's state, or a count such as `read 2/3` for several."""
    if len(receipts) > 1:
        return f"read {sum(one.state != 'delivered' for one in receipts)}/{len(receipts)}"
    return "".join(map(receipt_word, receipts))


def receipt_word(receipt: Receipt) -> str:
    """Returns how far a message has got. `shown` is unread mail that a notice has quoted."""
    if receipt.state == "delivered" and receipt.inlined:
        return "shown"
    return "held" if receipt.held else receipt.state


def roster_order(overview: Overview) -> list[Agent]:
    """Returns the agents that need the person first, then those online, then those offline."""
    needy = {name for stall in overview.stalls for name in stall.agents}
    needy |= {one.message.sender for one in overview.questions if one.room == overview.room}
    return sorted(
        overview.agents, key=lambda a: (a.is_operator or a.name not in needy, not a.online)
    )


def ago(seconds: float) -> str:
    """Returns an age in its largest whole unit, such as `3h`, or `now` if under a minute."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"


def changed_lines(changes: Changes | None) -> str:
    """Returns an agent's changes in a few characters, such as `+120 −8`, or nothing for none."""
    return f"+{changes.added:,} −{changes.removed:,}" if changes and changes.file_count else ""
