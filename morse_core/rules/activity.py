"""Decides what an agent is doing from what its hooks report, since models forget to say."""

from morse_core.types.agents import Activity, Presence, Status

SILENT_SECONDS = 30
"""How long an agent may be between turns with a task in hand before a person is needed."""
RETRY_SECONDS = (300, 900, 3600)
"""How long to wait after each rate limit in a row, if the harness does not say when it resets."""
UNCONFIRMED_WAKE_SECONDS = 300
"""A wake that no hook has followed for this long is taken to have been lost."""


def status_after_turn(
    *, holds_task: bool, has_finished_task: bool, awaits: bool, has_failed: bool
) -> Status:
    """Returns the status of an agent whose turn has ended.

    `has_finished_task` is whether a task that it owned or wrote has finished, and `awaits` whether
    it has an open question, or an unfinished task that it wrote for another. A turn that
    `has_failed` was cut short by an error, so its work is not done.
    """
    if holds_task:
        return "working"
    return "done" if has_finished_task and not (awaits or has_failed) else "idle"


def own_activity(
    *,
    presence: Presence,
    has_crashed: bool,
    is_stopped: bool,
    is_asking: bool,
    in_turn: bool | None,
    status: Status,
) -> Activity:
    """Returns an agent's activity, before the room's stalls and tasks are weighed.

    `in_turn` is `None` if no hook has said. The agent's own word is then all there is to go by.
    """
    if presence == "offline" and has_crashed:
        return "crashed"
    if is_stopped:
        return "stopped"
    if presence == "offline":
        return "offline"
    if is_asking:
        return "waiting"
    is_working = status in ("working", "blocked") if in_turn is None else in_turn
    return "working" if is_working and presence != "parked" else "idle"


def in_room(own: Activity, *, needs_person: bool, awaits: bool) -> Activity:
    """Returns the one state that people see, given what the rest of the room says of the agent."""
    if own in ("crashed", "stopped", "offline"):
        return own
    if needs_person:
        return "stuck"
    return "waiting" if own == "idle" and awaits else own


def retry_in(resets_in: float | None, retries: int) -> float | None:
    """Returns the seconds until a rate-limited agent is woken. `None` leaves that to a person."""
    # A limit that should have reset already is waited on like one whose end is not known.
    if resets_in and resets_in > 0:
        return resets_in
    return RETRY_SECONDS[retries] if retries < len(RETRY_SECONDS) else None
