"""Decides when a reader is told of its mail. Mail is always filed; these rules pick the moment.

Conversation is mail that someone waits on, such as a question or its first answer. Other mail is
chatter. Telling an agent of chatter spends a notice, and the ceiling allows six a minute. A seam is
a moment when a harness can be given text, such as the start or end of a turn.

Nothing here does I/O or reads a clock. The store gathers the facts, asks for a decision and records
it in the same transaction.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from morse_core.rules.paging import weight
from morse_core.system.clock import Moment
from morse_core.types.mail import Verdict

CEILING = 6
WINDOW = 60.0
INLINE_MESSAGES = 3
INLINE_BYTES = 280
URGENT_MESSAGES = 20
URGENT_BYTES = 6000
"""The total size of the urgent mail that a notice quotes. Harnesses cut hook output at 10,000."""
WAKE_BYTES = 6000
"""The total size of the mail that a wake hands over, for the same reason."""
TASKS_NAMED = 5


class Mail(NamedTuple):
    """An unread delivery."""

    id: int
    sender: int
    thread: int
    conversation: bool
    verdict: Verdict
    announced: bool
    inlined: bool
    redelivered: bool
    filed: float
    urgent: bool = False


class ActiveMute(NamedTuple):
    """A mute in force. A `sender` or `thread` of `None` matches any."""

    sender: int | None
    thread: int | None
    seconds_left: float


class Reader(NamedTuple):
    """The time, and a reader's mutes and recent notices (as monotonic times)."""

    now: Moment
    notices: Sequence[float] = ()
    mutes: Sequence[ActiveMute] = ()


class Decision(NamedTuple):
    verdicts: Mapping[int, Verdict]
    """New verdicts by message id, for mail that was still pending."""
    tell: bool = False
    """Whether to end the park, or to give a notice at the seam."""
    notice: bool = False
    """Whether telling spends one of the agent's six notices a minute."""
    announce: Sequence[Mail] = ()
    look_again_in: float = math.inf
    muted: Sequence[int] = ()
    """The ids of the mail that need not be looked at again until a mute ends."""


# When a message is filed


def is_conversation(
    *, typed: bool, first_answer: bool, ask: bool, asked_lately: bool, asked_back: bool
) -> bool:
    """Returns whether a message is conversation, which wakes its reader without a notice.

    An ask is conversation unless the sender already has a recent open ask to that reader
    (`asked_lately`) and the reader has none to the sender (`asked_back`).
    """
    return typed or first_answer or (ask and (asked_back or not asked_lately))


def is_duplicate(*, same_words: bool, previous_age: float, previous_waiting: bool) -> bool:
    """Returns whether a message repeats the sender's last, which is recent or still untold."""
    return same_words and (previous_age < WINDOW or previous_waiting)


def at_filing(
    *, stopped: bool, pressing: bool, duplicate: bool, muted: bool, online: bool
) -> Verdict:
    """Returns a delivery's first verdict. Conversation and urgent mail are `pressing`."""
    if stopped:
        return "stopped"
    if duplicate and not pressing:
        return "duplicate"
    if muted and not pressing:
        return "muted"
    return "pending" if online else "offline"


# When the reader could be told


def at_park(mail: Sequence[Mail], reader: Reader, *, asking: bool, awaited: int | None) -> Decision:
    """Decides whether mail ends a park.

    Conversation, and mail that the agent already knows of, end a park and spend no notice. If the
    agent is `asking`, mail that a notice has quoted waits, unless it is the `awaited` answer.
    """

    def is_known(item: Mail) -> bool:
        can_wait = asking and item.inlined and item.id != awaited
        return (item.announced or item.redelivered) and not can_wait

    decision = at_idle(mail, reader)
    free = decision.tell and not decision.notice
    if not free and any(map(is_known, mail)):
        return Decision({}, tell=True, muted=decision.muted)
    return decision


def at_idle(mail: Sequence[Mail], reader: Reader) -> Decision:
    """Decides whether to wake an idle agent: at once for conversation, else as at a seam."""
    due = _due(mail, reader)
    if any(item.conversation for item in due):
        verdicts = _first_verdicts(due, "coalesced")
        verdicts |= _first_verdicts([item for item in due if item.conversation], "conversation")
        return Decision(verdicts, tell=True, announce=due, muted=_to_set_aside(mail, reader))
    return at_seam(mail, reader)


def at_seam(mail: Sequence[Mail], reader: Reader, *, reminding: bool = False) -> Decision:
    """Decides whether to give a notice. All due mail shares one, if the ceiling allows it.

    This is the only place that applies the ceiling. With `reminding`, a notice is wanted even if no
    mail is due.
    """
    due, opens_in = _due(mail, reader), gate_opens_in(reader)
    verdicts = _first_verdicts([item for item in mail if _seconds_muted(item, reader)], "muted")
    set_aside = _to_set_aside(mail, reader)
    if (due or reminding) and not opens_in:
        verdicts |= _first_verdicts(due, "coalesced") | _first_verdicts(due[:1], "noticed")
        return Decision(verdicts, tell=True, notice=True, announce=due, muted=set_aside)
    holds = [max(_seconds_held(item, reader), opens_in) for item in mail if not item.announced]
    holds += [mute.seconds_left for mute in reader.mutes] + ([opens_in] if reminding else [])
    verdicts |= _first_verdicts(due, "rate_limited")
    return Decision(verdicts, look_again_in=min(holds, default=math.inf), muted=set_aside)


def gate_opens_in(reader: Reader) -> float:
    """Returns the seconds until the ceiling allows another notice.

    The window slides, because a token bucket of six would let eleven through in one minute.
    """
    recent = in_window(reader.notices, reader.now)
    return WINDOW - reader.now.since(recent[-CEILING]) if len(recent) >= CEILING else 0.0


def in_window(notices: Sequence[float], now: Moment) -> list[float]:
    """Returns the times of the notices that still count toward the ceiling, oldest first."""
    return sorted(at for at in notices if now.since(at) < WINDOW)


def may_inline(texts: Sequence[str], *, urgent: bool = False) -> bool:
    """Returns whether the texts are short enough to be quoted in a notice."""
    if urgent:
        return sum(map(weight, texts)) <= URGENT_BYTES
    return len(texts) <= INLINE_MESSAGES and all(
        len(text.encode()) <= INLINE_BYTES and len(text.splitlines()) == 1 for text in texts
    )


def mute_left(mutes: Sequence[ActiveMute], sender: int, thread: int) -> float:
    """Returns the seconds for which mail from this sender on this thread stays muted, or 0."""
    covering = (m for m in mutes if m.sender in (None, sender) and m.thread in (None, thread))
    return max((mute.seconds_left for mute in covering), default=0.0)


def _due(mail: Sequence[Mail], reader: Reader) -> list[Mail]:
    """Returns the mail that has not been announced, and that no mute or duplicate hold delays."""
    return [item for item in mail if not item.announced and not _seconds_held(item, reader)]


def _to_set_aside(mail: Sequence[Mail], reader: Reader) -> list[int]:
    """Returns the ids of the muted mail that could not end a park in any other way."""
    return [m.id for m in mail if _seconds_muted(m, reader) and not (m.announced or m.redelivered)]


def _seconds_held(item: Mail, reader: Reader) -> float:
    duplicate_hold = WINDOW - reader.now.since(item.filed) if item.verdict == "duplicate" else 0.0
    return max(duplicate_hold, _seconds_muted(item, reader))


def _seconds_muted(item: Mail, reader: Reader) -> float:
    if item.conversation or item.urgent or not reader.mutes:
        return 0.0
    return mute_left(reader.mutes, item.sender, item.thread)


def _first_verdicts(mail: Sequence[Mail], verdict: Verdict) -> dict[int, Verdict]:
    """Gives the verdict to the mail that is still pending. A delivery keeps its first verdict."""
    return {item.id: verdict for item in mail if item.verdict == "pending"}
