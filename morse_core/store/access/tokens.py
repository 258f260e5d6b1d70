"""Who may use the server. Only each token's hash is kept."""

from collections.abc import Collection

from morse_core import limits, names
from morse_core.errors import InputError, NotFoundError, RefusedError
from morse_core.store import rooms
from morse_core.store.members import agents, people
from morse_core.store.transaction import Row, Transaction
from morse_core.types.tokens import NewToken, Token

_LOCK = "* tokens"
"""A token may be for all rooms, so no room's lock is enough. No room can have this name."""
_TOKENS = """SELECT id, name, is_person, room,
                    (SELECT name FROM tokens parent WHERE parent.id = t.parent_id),
                    created_at, expires_at, used_at, issued_by
             FROM tokens t WHERE coalesce(expires_at, :now + 1) > :now"""


def find(tx: Transaction, digest: str) -> Token | None:
    row = tx.row(f"{_TOKENS} AND digest = :digest", now=tx.now.wall, digest=digest)
    return _token(row) if row else None


def still_valid(tx: Transaction, ids: Collection[int]) -> set[int]:
    return set(
        tx.column(
            f"""SELECT id FROM tokens WHERE id {tx.among(":ids")}
               AND coalesce(expires_at, :now + 1) > :now""",
            ids=tx.array(ids),
            now=tx.now.wall,
        )
    )


def mark_used(tx: Transaction, ids: Collection[int]) -> None:
    sql = f"UPDATE tokens SET used_at = :now WHERE id {tx.among(':ids')}"
    tx.execute(sql, ids=tx.array(ids), now=tx.now.wall)


def is_persons(tx: Transaction, room: str, name: str) -> bool:
    """Whether a person has a token of that name for the room, though they may never have come."""
    sql = "SELECT coalesce(room, :room) FROM tokens WHERE key = :key AND is_person"
    return names.key(room) in map(names.key, tx.column(sql, room=room, key=names.key(name)))


def listed(tx: Transaction, issuer: Token | None) -> list[Token]:
    """Those that are no wider than the `issuer`'s. `None` is whoever can open the store."""
    every = map(_token, tx.rows(f"{_TOKENS} ORDER BY key, id", now=tx.now.wall))
    own_room = issuer and issuer.room
    return [t for t in every if not own_room or names.key(t.room or "") == names.key(own_room)]


def add(tx: Transaction, room: rooms.Room, new: NewToken, issuer: Token | None) -> Token:
    tx.lock(_LOCK)
    if found := find(tx, new.digest):  # asked for again, after an answer was lost
        return found
    if issuer and not still_valid(tx, [issuer.id]):  # its connection is cut only a moment later
        raise RefusedError("Your token has expired or been revoked.")
    if issuer and not issuer.is_person:
        _check_helper(tx, room, new, issuer)
    if issuer and issuer.room and new.all_rooms:
        raise RefusedError(f"Your token is for {issuer.room}, and cannot issue one for all rooms.")
    if issuer and new.is_person and names.key(new.name) != names.key(issuer.name):
        known = tx.row(
            "SELECT 1 FROM agents WHERE key = :key AND is_operator", key=names.key(new.name)
        )
        if known:  # or one person could speak as another
            raise RefusedError(
                f"Only {new.name}, or the server's own machine, can issue their token."
            )
    _check_name(tx, room, new)
    for other in tx.column(
        "SELECT id FROM tokens WHERE key = :key AND room = :room AND purpose = :purpose",
        key=names.key(new.name),
        room=room.name,
        purpose=new.purpose,
    ):
        sql = "UPDATE tokens SET digest = :digest, expires_at = :expires WHERE id = :other"
        tx.execute(sql, digest=new.digest, expires=_expiry(tx, new, issuer), other=other)
        return _get(tx, new.digest)
    tx.execute(
        """INSERT INTO tokens (digest, key, name, is_person, room, parent_id, purpose, created_at,
                               expires_at, issued_by)
           VALUES (:digest, :key, :name, :is_person, :room, :parent, :purpose, :now, :expires,
                   :issued_by)""",
        digest=new.digest,
        key=names.key(new.name),
        name=new.name,
        is_person=new.is_person,
        room=None if new.all_rooms else room.name,
        parent=issuer.id if issuer and not issuer.is_person else None,
        purpose=new.purpose,
        issued_by=issuer and (issuer.name if issuer.is_person else issuer.issued_by),
        now=tx.now.wall,
        expires=_expiry(tx, new, issuer),
    )
    return _get(tx, new.digest)


def revoke(tx: Transaction, room: str, name: str, issuer: Token | None) -> list[Token]:
    """Every token of that name that works in the room, and those of its helpers."""
    tx.lock(_LOCK)
    known = listed(tx, issuer)
    ids = {
        token.id
        for token in known
        if names.key(token.name) == names.key(name)
        and names.key(token.room or room) == names.key(room)
    }
    if not ids:
        raise NotFoundError(f"No token for '{name}' works in {room}. See `morse token list`.")
    deleted = tx.column(
        f"""DELETE FROM tokens WHERE id IN (
                WITH RECURSIVE ended (id) AS (
                    SELECT id FROM tokens WHERE id {tx.among(":ids")}
                    UNION SELECT t.id FROM tokens t JOIN ended ON t.parent_id = ended.id)
                SELECT id FROM ended) RETURNING id""",
        ids=tx.array(ids),
    )
    return [token for token in known if token.id in deleted]


def _check_helper(tx: Transaction, room: rooms.Room, new: NewToken, issuer: Token) -> None:
    if new.is_person or new.all_rooms:
        raise RefusedError("An agent's token can only get a token for a helper in its room.")
    helpers = [token for token in listed(tx, issuer) if token.helper_of]
    taken = [t for t in listed(tx, None) if names.key(t.name) == names.key(new.name)]
    here = [t for t in taken if names.key(t.room or room.name) == names.key(room.name)]
    if here and all(token.helper_of == issuer.name for token in here) and new.purpose:
        if len(here) < limits.HELPERS:
            return  # it starts its own helper again
    elif here or agents.find(tx, room.id, new.name):
        raise RefusedError(f"'{new.name}' is not a new name here. Give the helper another.")
    if len(helpers) >= limits.HELPERS:
        raise RefusedError(
            f"The limit is {limits.HELPERS} helpers a room. A person can revoke one."
        )


def _check_name(tx: Transaction, room: rooms.Room, new: NewToken) -> None:
    """A name is a person's or an agent's, never both."""
    rivals = [
        token
        for token in listed(tx, None)
        if names.key(token.name) == names.key(new.name)
        and token.is_person != new.is_person
        and (new.all_rooms or names.key(token.room or room.name) == names.key(room.name))
    ]
    known = agents.find(tx, room.id, new.name)
    if new.is_person and (rivals or (known and known["joined"] and not known["is_operator"])):
        raise InputError(f"'{new.name}' is an agent's name. Give the person another.")
    if new.is_person:
        people.ensure(tx, room.id, new.name)
    elif rivals or (known and known["is_operator"]):
        raise names.persons_name(new.name)


def _expiry(tx: Transaction, new: NewToken, issuer: Token | None) -> float | None:
    """No token outlasts the one that issued it."""
    ends = [
        None if new.seconds is None else tx.now.wall + new.seconds,
        issuer and issuer.expires_at,
    ]
    return min((end for end in ends if isinstance(end, float)), default=None)


def _get(tx: Transaction, digest: str) -> Token:
    if (token := find(tx, digest)) is None:
        raise InputError("That token would have expired already. Give a longer time.")
    return token


def _token(row: Row) -> Token:
    return Token(row[0], row[1], bool(row[2]), *row[3:])
