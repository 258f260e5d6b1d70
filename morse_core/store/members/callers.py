"""Wraps each transaction of a member: finds who calls, and reports what has changed.

A member remembers only names between transactions. So if its room was reset or its store deleted,
its next call simply joins again.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from morse_core import names
from morse_core.config.location import Location
from morse_core.store import rooms
from morse_core.store.access import grants
from morse_core.store.attention import counters
from morse_core.store.mail import addressing, handovers, loops
from morse_core.store.members import agents, people, roster, sessions, steering
from morse_core.store.members.sessions import SessionKey
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import offers
from morse_core.types.agents import Agent, Profile
from morse_core.types.mail import Answer, Wake
from morse_core.types.sessions import Standing

_SEEN_EVERY_SECONDS = 2

T = TypeVar("T")


class Caller(NamedTuple):
    """The member that makes a call, and what it remembers from its earlier calls."""

    location: Location
    name: str
    is_operator: bool
    profile: Profile
    session: SessionKey | None
    outcomes: Mapping[int, bool]
    """For each earlier handover, by number: whether its mail arrived."""
    sweep: bool
    known_revision: int | None
    """The last roster change that the member knows of. `None` if it does not follow them."""
    is_remote: bool
    yields_name: bool
    """Whether the call must fail if a live session holds the name."""
    polling: bool
    """Whether morse makes the call itself, so that it is no sign that the agent is active."""

    @property
    def holds_name(self) -> bool:
        return self.session is not None and self.session.kind == "holder"


class Report(NamedTuple):
    """What a member learns from each call, beside the call's result."""

    standing: Standing
    loop_with: str | None
    revision: int
    changed: list[Agent]


def run_as(tx: Transaction, who: Caller, work: Callable[[Transaction, Row], T]) -> tuple[T, Report]:
    """Runs `work` as the caller, who joins first if need be. Returns its result and a report."""
    room, agent, own_sessions = _by_session(tx, who) or _by_name(tx, who)
    _check_name(tx, room, agent, who)
    is_new_session = sessions.enter(tx, who.session, agent, own_sessions, sweeping=who.sweep)
    if tx.changes:  # ending a dead session may have changed the row
        agent = agents.get(tx, agent["id"])
    is_new_name = not (agent["joined"] or agent["is_operator"] or who.holds_name)
    if is_new_session or not agent["present"] or not who.holds_name:
        agent = _join(tx, who, agent)
    if who.session:
        handovers.settle(tx, agent["id"], who.session.session_id, who.outcomes)

    result = work(tx, agent)

    _mark_seen(tx, who, agent)
    unseen, loop_with, revision = _after_work(tx, room, agent)
    loop_with = _mark_told(tx, who, agent, result, loop_with)
    standing = _standing(tx, room, agent, unseen, is_new_name=is_new_name)
    changed = _roster_changes(tx, room, who, revision, is_new_session=is_new_session)
    return result, Report(standing, loop_with, revision, changed)


def _by_name(tx: Transaction, who: Caller) -> tuple[rooms.Room, Row, list[Row]]:
    """Returns the caller's room and row, which are made if need be, and no sessions."""
    room = rooms.enter(tx, who.location)
    agent = (people.ensure if who.is_operator else agents.ensure)(tx, room.id, who.name)
    return room, agent, []


def _by_session(tx: Transaction, who: Caller) -> tuple[rooms.Room, Row, list[Row]] | None:
    """Returns the caller's room, row and sessions from one query, if its session is stored."""
    found = who.session and tx.rows(
        """SELECT a.*, r.name AS room_name, r.revision AS room_revision, r.origin,
                  s.session_id, s.pid, s.started
           FROM sessions own CROSS JOIN agents a CROSS JOIN rooms r CROSS JOIN sessions s
           WHERE own.session_id = :session_id AND a.id = own.agent_id AND a.key = :key
             AND r.id = a.room_id AND s.agent_id = a.id""",
        session_id=who.session.session_id,
        key=names.key(who.name),
    )
    if not found:
        return None
    agent = found[0]
    room = rooms.Room(*(agent[c] for c in ("room_id", "room_name", "room_revision", "origin")))
    has_moved = who.location.origin not in (None, room.origin)
    is_new_person = who.is_operator and not agent["is_operator"]
    return None if has_moved or is_new_person else (room, agent, found)


def _check_name(tx: Transaction, room: rooms.Room, agent: Row, who: Caller) -> None:
    """Raises if the caller may not use the name."""
    if who.is_remote and not who.is_operator:
        if agent["is_operator"]:
            raise names.persons_name(agent["name"])
        if not agent["joined"]:
            grants.check_is_no_persons(tx, room.name, who.name)
    if who.yields_name:
        sessions.check_name_is_free(tx, room.id, who.name, asker="unknown")


def _join(tx: Transaction, who: Caller, agent: Row) -> Row:
    """Puts the caller on the roster and marks it present. Returns its row."""
    if agent["is_operator"]:
        people.join(tx, agent)
        return agent
    agents.arrive(tx, agent)
    # The environment's profile is given on arrival only, so it never undoes a later `register`.
    if who.holds_name or not agent["present"]:
        agents.set_profile(tx, agent, who.profile)
    if not agent["by_command"] and not sessions.holder(tx, agent):
        sql = "UPDATE agents SET by_command = TRUE, seen_at = :now WHERE id = :agent"
        tx.execute(sql, now=tx.now.wall, agent=agent["id"])
    joined = agents.get(tx, agent["id"])
    if not agent["present"]:
        offers.on_arrival(tx, joined)
    return joined


def _mark_seen(tx: Transaction, who: Caller, agent: Row) -> None:
    """Updates when the agent was last seen.

    A read becomes a write for this only if it is a command, since commands are the only sign that
    their agent is there.
    """
    is_stale = abs(tx.now.wall - agent["seen_at"]) >= _SEEN_EVERY_SECONDS
    if is_stale and (tx.has_changed() or not (who.polling or who.holds_name)):
        sql = "UPDATE agents SET seen_at = :now WHERE id = :agent"
        tx.execute(sql, now=tx.now.wall, agent=agent["id"])


def _after_work(tx: Transaction, room: rooms.Room, agent: Row) -> Row:
    """Returns the agent's unseen mail, whom it is in a loop with, and the roster's revision."""
    return tx.rows(
        f"""SELECT {counters.unseen_sql(tx)}, (SELECT loop_with FROM agents WHERE id = :agent),
                   coalesce((SELECT revision FROM rooms WHERE id = :room), 0)""",
        agent=agent["id"],
        room=room.id,
    )[0]


def _mark_told(
    tx: Transaction, who: Caller, agent: Row, result: object, loop_with: str | None
) -> str | None:
    """Records that the result tells the agent of its stop and of any loop of questions.

    Returns the name of the other agent in that loop.
    """
    if who.polling and not isinstance(result, Answer | Wake):  # the agent won't see this result
        return None
    steering.mark_obeyed(tx, agent)
    if loop_with:
        loops.mark_told(tx, agent["id"])
    return loop_with


def _standing(
    tx: Transaction, room: rooms.Room, agent: Row, unseen: int, *, is_new_name: bool
) -> Standing:
    stopped = bool(agent["stop"]) and (agent["stop_note"] or True)
    welcome = addressing.welcome(tx, agent) if is_new_name else (None, None)
    return Standing(room.name, agent["name"], unseen, stopped, *welcome)


def _roster_changes(
    tx: Transaction, room: rooms.Room, who: Caller, revision: int, *, is_new_session: bool
) -> list[Agent]:
    """Returns the agents that changed since the caller last heard."""
    if who.known_revision is None:
        return []
    # A session that had to be opened again may be in a new store, whose revisions start afresh.
    known = 0 if is_new_session else who.known_revision
    return [] if revision == known else roster.everyone(tx, room.id, changed_since=known)
