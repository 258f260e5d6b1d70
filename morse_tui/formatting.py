"""The marks, colours and words that the commands and the dashboard share."""

import zlib
from collections.abc import Sequence

from morse_core import names
from morse_core.types.agents import Agent, Presence
from morse_core.types.mail import Reason, Receipt
from morse_core.types.overview import Overview

HUES = 8
_HUE_SEED = 11  # with this one, the usual short names (api, web, db, qa, ci) all differ
PRESENCE_MARKS: dict[Presence, str] = {"parked": "●", "busy": "◐", "offline": "○"}
PRESENCE_WORDS: dict[Presence, str] = {"parked": "parked", "busy": "online", "offline": "offline"}
"""`busy` means only "not parked", and beside `idle` or `done` it would read as a contradiction."""
REASON_SENTENCES: dict[Reason, str] = {
    "duplicate": "It repeated its sender's last message word for word.",
    "muted": "Its reader had muted the sender or the thread.",
    "offline": "Its reader was offline, and is told on return.",
    "rate_limited": "Its reader had had six notices in the last minute.",
    "coalesced": "It shared another message's notice.",
    "stopped": "Its reader had been stopped, and is told on resuming.",
}


def agent_hue(name: str) -> int:
    """The same in every process, which `hash` is not."""
    return zlib.crc32(names.key(name).encode(), _HUE_SEED) % HUES


def receipt_mark(receipts: Sequence[Receipt]) -> str:
    if len(receipts) > 1:
        return f"read {sum(one.state != 'delivered' for one in receipts)}/{len(receipts)}"
    return "".join("held" if one.held else one.state for one in receipts)


def roster_order(overview: Overview) -> list[Agent]:
    """Those who need the person, then the living, then the rest; otherwise as the roster has it."""
    needy = {name for stall in overview.stalls for name in stall.agents}
    needy |= {one.message.sender for one in overview.questions if one.room == overview.room}
    return sorted(
        overview.agents, key=lambda a: (a.is_operator or a.name not in needy, not a.online)
    )


def ago(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"
