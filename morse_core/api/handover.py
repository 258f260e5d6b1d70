"""Two-step reading, as a state machine.

Mail that a call takes is marked read in the store, but only provisionally: the result may still be
lost on its way to the reader. A handover follows one call's mail until that is known.

    NEW         no call has it yet
    RUNNING     a call has it, and may take mail at any moment
    KEEPING     as RUNNING, and `keep` has been called
    RETURNING   as RUNNING, and `give_back` has been called
    TAKEN       the call returned mail, and nobody has said whether it arrived
    KEPT        final: the mail is read
    RETURNED    final: the mail is unread again, and marked `redelivered`
    UNUSED      final: it never held mail

    NEW --start--> RUNNING --mail--> TAKEN --keep--> KEPT
     ^                |  |             |
     +----no mail-----+  +--failure--> + --give back--> RETURNED

The first word counts, and one said during the call takes effect when the call ends. A failed call
always ends in RETURNED, since its transaction may have committed though the await was cancelled.

Where nobody says `keep`, `Unconfirmed` does: at the reader's next request, after five seconds, or
at a clean exit. If the process dies first, whoever ends its session gives the mail back.
"""

import asyncio
import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from morse_core.errors import InputError

FINAL_AFTER_SECONDS = 5.0

_State = Literal["NEW", "RUNNING", "KEEPING", "RETURNING", "TAKEN", "KEPT", "RETURNED", "UNUSED"]
_Event = Literal["start", "mail", "no mail", "failure", "keep", "give back"]

# An event that is not listed leaves the state as it is.
_TRANSITIONS: dict[_State, dict[_Event, _State]] = {
    "NEW": {"start": "RUNNING", "keep": "UNUSED", "give back": "UNUSED"},
    "RUNNING": {
        "mail": "TAKEN",
        "no mail": "NEW",
        "failure": "RETURNED",
        "keep": "KEEPING",
        "give back": "RETURNING",
    },
    "KEEPING": {"mail": "KEPT", "no mail": "UNUSED", "failure": "RETURNED"},
    "RETURNING": {"mail": "RETURNED", "no mail": "UNUSED", "failure": "RETURNED"},
    "TAKEN": {"keep": "KEPT", "give back": "RETURNED"},
}

_numbers = itertools.count(1)


class Handover(ABC):
    """The mail of one call, for a program that passes it on and can fail to.

    Get one from `Member.handover()`, give it to `inbox`, `wait` or `ask`, and then say what
    became of the result. Only the first word counts. With none, the mail is offered again.
    """

    @abstractmethod
    def keep(self) -> None:
        """The mail arrived: it is read."""

    @abstractmethod
    def give_back(self) -> None:
        """The mail may not have arrived: it is offered again, marked `redelivered`."""


class TrackedHandover(Handover):
    """Runs the state machine, and tells `settle` the handover's number and final outcome."""

    def __init__(self, size: int | None, settle: Callable[[int, bool], None]) -> None:
        self.number, self.size, self.settle = next(_numbers), size, settle
        self._state: _State = "NEW"
        self._lock = threading.Lock()  # `keep` and `give_back` may come from any thread

    def keep(self) -> None:
        self._step("keep")

    def give_back(self) -> None:
        self._step("give back")

    def start(self) -> None:
        if not self._step("start"):
            raise InputError("This handover has been used. Get a new one for each call.")

    def finish(self, how: Literal["mail", "no mail", "failure"]) -> None:
        self._step(how)

    def _step(self, event: _Event) -> bool:
        with self._lock:
            state = _TRANSITIONS.get(self._state, {}).get(event)
            self._state = state or self._state
        if state in ("KEPT", "RETURNED"):
            self.settle(self.number, state == "KEPT")
        return state is not None


class Unconfirmed:
    """Holds handovers whose results were passed on, until it is safe to count them as read.

    Without `by_time`, only the next request confirms them: over a network, a write to a dead link
    looks like success.
    """

    def __init__(self, *, by_time: bool = True) -> None:
        self._by_time = by_time
        self._timers: dict[Handover, asyncio.TimerHandle | None] = {}

    def add(self, handover: Handover) -> None:
        later = asyncio.get_running_loop().call_later
        timer = later(FINAL_AFTER_SECONDS, self._keep, handover) if self._by_time else None
        self._timers[handover] = timer

    def confirm(self) -> None:
        """Keeps every handover, because the reader has gone on to something else."""
        for handover in list(self._timers):
            self._keep(handover)

    def _keep(self, handover: Handover) -> None:
        if timer := self._timers.pop(handover):
            timer.cancel()
        handover.keep()
