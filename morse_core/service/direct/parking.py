"""Runs a park from start to end: one look at the store now, and another after each ring."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial

from morse_core import limits, names
from morse_core.errors import LockedError, MorseError, OutageError, StoreError
from morse_core.service.direct.session import MemberSession
from morse_core.store.attention import parks
from morse_core.store.engines.interface import LOCK_PATIENCE_SECONDS
from morse_core.store.mail import handovers
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import Answer, HandoverKey, Sent, Wake
from morse_core.types.sessions import NotYet


async def park(
    session: MemberSession,
    handover: HandoverKey,
    seconds: float,
    *,
    thread: int | None = None,
    question: Callable[[Transaction, Row], Sent] | None = None,
    until_converged: bool = False,
) -> Answer | Wake:
    """Waits for mail, or for an answer on `thread`. A `question` is filed first, and waited on."""
    deadline = time.monotonic() + limits.checked_number("The timeout", seconds)
    state, is_first = parks.Park(handover, thread, until_converged), True
    crossed: tuple[int, ...] = ()
    may_have_taken = False

    def look(tx: Transaction, me: Row, expired: bool) -> Answer | Wake | parks.Held:
        nonlocal crossed
        if may_have_taken:
            handovers.give_back(tx, me["id"], handover.session_id, handover.number)
        # Asking and parking are one commit, which leaves the lock free for the answerer.
        if question and state.thread is None:
            sent = question(tx, me)
            crossed = sent.crossed
            return parks.look(tx, me, state._replace(thread=sent.id), expired=expired)
        return parks.look(tx, me, state, expired=expired)

    def timed_out(tx: Transaction, room_id: int) -> Answer | Wake | None:
        me = agents.find(tx, room_id, session.standing.name)
        return parks.timed_out(tx, me, state) if me else None

    async def look_within_the_timeout(expired: bool) -> Answer | Wake | parks.Held:
        """Looks once. A locked store delays it past the timeout only for mail to file or take."""
        attempt = partial(
            session.transact,
            partial(look, expired=expired),
            polling=True,
            # Each poll looks again at mail that is held back, and mostly finds nothing to do.
            likely_writes=not (state.checked_up_to or session.standing.stopped),
        )
        left = max(0.0, deadline - time.monotonic())
        if question and state.thread is None:
            return await attempt(sweep=is_first, is_change=True)
        if left >= LOCK_PATIENCE_SECONDS:
            return await attempt(sweep=is_first)
        try:
            return await attempt(sweep=is_first, patience=left)
        except LockedError:
            if answer := await session.connection.in_room(timed_out):
                session.settle(handover.number, False)  # which removes the park's row later
                return answer
            return await attempt(sweep=False, patience=LOCK_PATIENCE_SECONDS - left)

    async def check(expired: bool) -> Answer | Wake | NotYet:
        nonlocal state, is_first, may_have_taken
        try:
            found = await look_within_the_timeout(expired)
        except OutageError as error:
            if question and state.thread is None:  # carrying on might file it twice
                raise StoreError(str(error)) from error
            may_have_taken = True  # by a commit whose answer was lost
            raise
        if isinstance(found, Answer) and crossed:
            return dataclasses.replace(found, crossed=crossed)
        if not isinstance(found, parks.Held):
            return found
        state, is_first, may_have_taken = found.park, False, False
        return NotYet(found.look_again_in)

    try:
        return await session.until(check, seconds)
    except MorseError as error:
        if question and state.thread:
            filed = f"The question had been filed as {names.thread_id(state.thread)}."
            raise type(error)(f"{filed} Waiting on it failed: {error}") from error
        raise
