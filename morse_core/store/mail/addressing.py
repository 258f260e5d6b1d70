"""Turns an address into recipients."""

import json
from fnmatch import fnmatchcase

from morse_core import lazy, names
from morse_core.errors import InputError, NotFoundError
from morse_core.store import rooms
from morse_core.store.attention import counters
from morse_core.store.mail import threads
from morse_core.store.members import agents, people, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.text import one_line
from morse_core.types.agents import PRESENCES

_NAMES_LISTED = 30


def resolve(
    tx: Transaction, sender: Row, address: names.Address, *, operator: str, ask: bool, queue: bool
) -> list[Row]:
    """Returns an address's recipients. An ask goes to the most available agent of each group."""
    found = [named(tx, sender["room_id"], name, operator, queue=queue) for name in address.names]
    if ask and any(agent["id"] == sender["id"] for agent in found):
        raise InputError("You cannot ask yourself. Ask someone else on the roster.")
    if address.everyone:
        found += _peers(tx, sender)
    for group in address.groups:
        fitting = members(tx, sender, group)
        found += [min(fitting, key=lambda agent: _availability(tx, agent))] if ask else fitting
    if ask and not found:
        raise NotFoundError("Nobody else has joined this room, so there is nobody to ask yet.")
    return list({agent["id"]: agent for agent in found}.values())


def named(tx: Transaction, room_id: int, name: str, operator: str, *, queue: bool = False) -> Row:
    """Returns the recipient with this name. With `queue`, it need not have joined yet."""
    agent = agents.find(tx, room_id, name)
    is_the_word_operator = names.key(name) == names.DEFAULT_OPERATOR
    if agent and (agent["joined"] or agent["is_operator"]) and not is_the_word_operator:
        return agent
    if names.is_operator(name, operator):
        return people.addressed(tx, room_id, operator)
    if queue:
        return agents.ensure(tx, room_id, name)
    raise unknown(tx, room_id, name, operator)


def for_reply(tx: Transaction, sender: Row, thread: int) -> list[Row]:
    """Returns the recipients of a reply that names nobody."""
    if found := threads.reply_recipients(tx, thread, sender["id"]):
        return [agents.get(tx, agent_id) for agent_id in found]
    raise InputError("Nobody else is on that thread. Name a recipient.")


def unknown(tx: Transaction, room_id: int, name: str, operator: str) -> NotFoundError:
    """Returns the error for a name that has not joined, which lists the names that have."""
    sql = "SELECT name FROM agents WHERE room_id = :room AND joined ORDER BY key"
    here = tx.column(sql, room=room_id)
    return NotFoundError(
        f"Nobody called '{name}' has joined the room {rooms.name(tx, room_id)}. "
        + _choices(name, list(dict.fromkeys([*here, operator])), "Here")
    )


def _peers(tx: Transaction, sender: Row) -> list[Row]:
    return tx.rows(
        """SELECT * FROM agents WHERE room_id = :room AND joined AND NOT is_operator AND id != :me
           ORDER BY key""",
        room=sender["room_id"],
        me=sender["id"],
    )


def labels(agent: Row, by: str) -> list[str]:
    """Returns what a group is matched against: the agent's skills, its role or its name."""
    if by == "skill":
        return list(json.loads(agent["skills"]))
    return list(filter(None, [agent["role" if by == "role" else "name"]]))


def is_member(agent: Row, group: names.Group) -> bool:
    own, wanted = map(names.key, labels(agent, group.by)), names.key(group.value)
    return any(fnmatchcase(k, wanted) for k in own) if group.by == "pattern" else wanted in own


def members(tx: Transaction, sender: Row, group: names.Group) -> list[Row]:
    """Returns the sender's peers that are in the group, and raises if there are none."""
    peers = _peers(tx, sender)
    if found := [peer for peer in peers if is_member(peer, group)]:
        return found
    lacks, heading = {
        "skill": ("lists the skill", "Skills here"),
        "role": ("has the role", "Roles here"),
        "pattern": ("has a name like", "Here"),
    }[group.by]
    offered = sorted({label for peer in peers for label in labels(peer, group.by)})
    advice = _choices(group.value, offered, heading) if offered else "Write to a name instead."
    raise NotFoundError(f"Nobody else {lacks} '{one_line(group.value)}'. {advice}")


def _availability(tx: Transaction, agent: Row) -> tuple[bool, int, int]:
    """Returns a sort key by which the agent that is likeliest to answer soon comes first."""
    presence = PRESENCES.index(roster.presence(tx, agent))
    return bool(agent["stop"]), presence, counters.unread(tx, agent["id"])


def welcome(tx: Transaction, agent: Row) -> tuple[str, str | None]:
    """Returns a sentence saying that a name is new, and the name that it may be a typo of."""
    others = [peer["name"] for peer in _peers(tx, agent)]
    room, close = rooms.name(tx, agent["room_id"]), _closest(agent["name"], others)
    said = f"'{agent['name']}' is a new name in {room}, and has joined it. {_suggestion(close)}"
    return said.strip(), close


def _choices(wanted: str, known: list[str], label: str) -> str:
    more = f" and {len(known) - _NAMES_LISTED} more" if len(known) > _NAMES_LISTED else ""
    listed = ", ".join(map(one_line, known[:_NAMES_LISTED]))
    return f"{_suggestion(_closest(wanted, known))}{label}: {listed}{more}."


def _closest(wanted: str, known: list[str]) -> str | None:
    by_key = {names.key(name): one_line(name) for name in known}
    close = lazy.difflib.get_close_matches(names.key(wanted), by_key, n=1)
    return by_key[close[0]] if close else None


def _suggestion(close: str | None) -> str:
    return f"Did you mean '{close}'? " if close else ""
