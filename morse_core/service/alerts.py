"""Decides when to tell the person that something new needs them, in the dashboard or `alerts`."""

import time
from typing import NamedTuple

from morse_core.errors import StoreError
from morse_core.rules import attention
from morse_core.service.interfaces import Operator, Queries
from morse_core.text import one_line
from morse_core.types.overview import Overview, Question, Stall

_TEXT_CHARS = 160


class Item(NamedTuple):
    """One new thing that needs the person."""

    kind: str
    """`question`, `mail` or the kind of a stall."""
    room: str
    text: str
    """One line, safe to print."""
    thread_id: str | None


class Alert(NamedTuple):
    """Everything that is new. It shares one of the person's notices."""

    items: list[Item]
    needs: int
    """How many things need the person, old and new."""

    @property
    def text(self) -> str:
        more = f" (and {len(self.items) - 1:,} more)" if len(self.items) > 1 else ""
        return self.items[0].text + more


class Alerts:
    """Remembers what the person has been told of. Without `tell_existing`, that starts as all."""

    def __init__(self, queries: Queries, operator: Operator, *, tell_existing: bool) -> None:
        self._queries, self._operator = queries, operator
        self._told: set[object] | None = set() if tell_existing else None
        self._unrecorded_at = -attention.WINDOW

    async def due(self, overview: Overview) -> Alert | None:
        """Returns the alert that is due. What the ceiling holds back comes with a later call."""
        needs = {_identity(need): need for need in overview.needs}
        self._told = set(needs) if self._told is None else self._told & needs.keys()
        new = [_item(need) for identity, need in needs.items() if identity not in self._told]
        if any(stall.kind == "locked" for stall in overview.stalls):
            mail, may_tell = [], bool(new) and self._may_tell_unrecorded()
        else:
            mail = await self._operator.announce_mail()
            may_tell = bool(mail) or (bool(new) and await self._spend_notice())
        if not may_tell:
            return None
        self._told = set(needs)
        if mail:
            latest = await self._queries.message(max(mail))
            if all(item.thread_id != latest.thread_id for item in new):
                verb = "asks" if latest.kind == "ask" else "writes"
                text = f"{latest.sender} {verb}: {one_line(latest.body, _TEXT_CHARS)}"
                text += f" ({len(mail):,} new messages)" if len(mail) > 1 else ""
                new.append(Item("mail", overview.room, text, latest.thread_id))
                # If it is a question that is newer than the overview, this has told of it.
                self._told.add((overview.room, latest.thread_id, None))
        return Alert(new, len(needs))

    async def _spend_notice(self) -> bool:
        try:
            return await self._operator.spend_notice()
        except StoreError:
            return self._may_tell_unrecorded()

    def _may_tell_unrecorded(self) -> bool:
        """Allows one alert a minute while the store is locked, and so cannot count them."""
        if may := time.monotonic() - self._unrecorded_at >= attention.WINDOW:
            self._unrecorded_at = time.monotonic()
        return may


def _identity(need: Question | Stall) -> object:
    # A flood's facts change with every message, which is no news.
    facts = need.facts if isinstance(need, Stall) and need.kind != "ceiling" else None
    return need.room, need.id, facts


def _item(need: Question | Stall) -> Item:
    if isinstance(need, Stall):
        return Item(need.kind, need.room, need.text, need.thread_id)
    message = need.message
    text = f"{message.sender} asks: {one_line(message.subject or message.body, _TEXT_CHARS)}"
    return Item("question", need.room, text, message.thread_id)
