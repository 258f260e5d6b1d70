"""What surrounds each transaction of a member: finding its seat first, and a glance round after.

Nothing is remembered between transactions but names, so a member whose room was reset or whose
store was deleted simply sits down again.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from morse_core.location import Location
from morse_core.model import Agent
from morse_core.settings import Profile
from morse_core.store import agents, counters, handovers, rooms, roster, sessions
from morse_core.store.sessions import Session
from morse_core.store.transaction import Row, Transaction

_SEEN_EVERY_SECONDS = 2

T = TypeVar("T")


class Caller(NamedTuple):
    place: Location
    name: str
    is_operator: bool
    profile: Profile
    session: Session | None
    arrived: Mapping[int, bool]
    """What became of earlier handovers."""
    sweep: bool
    revision: int | None
    """The last roster change that the member knows of, if it follows them."""
    polling: bool

    @property
    def holds(self) -> bool:
        return self.session is not None and self.session.kind == "holder"


class Glance(NamedTuple):
    room: str
    name: str
    unread: int
    revision: int
    changed: list[Agent]


def visit(tx: Transaction, who: Caller, work: Callable[[Transaction, Row], T]) -> tuple[T, Glance]:
    room = rooms.enter(tx, who.place)
    agent = agents.ensure(tx, room.id, who.name, is_operator=who.is_operator)
    if who.sweep:
        sessions.sweep(tx, room.id)
    is_open = sessions.bury_own(tx, agent["id"], who.session and who.session.token)
    is_new = who.session is not None and not is_open
    if who.session and is_new:
        sessions.begin(tx, who.session, agent)
    if tx.wrote:
        agent = agents.get(tx, agent["id"])
    if is_new or not agent["present"] or not who.holds:
        agent = _sit_down(tx, who, agent)
    if who.session:
        handovers.settle(tx, agent["id"], who.session.token, who.arrived)

    result = work(tx, agent)

    is_stale = abs(tx.now.wall - agent["seen_at"]) >= _SEEN_EVERY_SECONDS
    if is_stale and (tx.wrote or not (who.polling or who.holds)):
        tx.execute("UPDATE agents SET seen_at = ? WHERE id = ?", tx.now.wall, agent["id"])
    revision, changed = _changes(tx, room.id, 0 if is_new and who.revision else who.revision)
    return result, Glance(
        room.name, agent["name"], counters.unread(tx, agent["id"]), revision, changed
    )


def _sit_down(tx: Transaction, who: Caller, agent: Row) -> Row:
    if agent["is_operator"]:
        if not agent["joined"]:
            tx.execute("UPDATE agents SET joined = 1 WHERE id = ?", agent["id"])
            agents.revise(tx, agent)
        return agent
    agents.arrive(tx, agent)
    # The environment's profile is given on arrival only, so it never undoes a later `register`.
    if who.holds or not agent["present"]:
        agents.set_profile(tx, agent, who.profile)
    if not agent["by_command"] and not sessions.holder(tx, agent):
        tx.execute("UPDATE agents SET by_command = 1 WHERE id = ?", agent["id"])
    return agents.get(tx, agent["id"])


def _changes(tx: Transaction, room_id: int, known: int | None) -> tuple[int, list[Agent]]:
    if known is None:
        return 0, []
    revision = tx.value("SELECT revision FROM rooms WHERE id = ?", room_id)
    return revision, [] if revision == known else roster.everyone(tx, room_id, changed_since=known)
