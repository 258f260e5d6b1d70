"""Keeps the server's tokens, as hashes. `rules.tokens` decides who may issue and revoke them."""

from collections.abc import Collection

from morse_core import names
from morse_core.errors import InputError, NotFoundError
from morse_core.rules import tokens as rules
from morse_core.store import rooms
from morse_core.store.members import agents, people
from morse_core.store.transaction import Row, Transaction
from morse_core.types.tokens import NewToken, Token

_LOCK = "* tokens"
"""The lock for all tokens, since a token may span rooms. No room can have this name."""
_LIVE_TOKENS = """SELECT id, name, is_person, room,
                    (SELECT name FROM tokens parent WHERE parent.id = t.parent_id),
                    created_at, expires_at, used_at, issued_by
             FROM tokens t WHERE coalesce(expires_at, :now + 1) > :now"""


def find(tx: Transaction, digest: str) -> Token | None:
    """Returns the live token with this hash, or `None`."""
    row = tx.row(f"{_LIVE_TOKENS} AND digest = :digest", now=tx.now.wall, digest=digest)
    return _token(row) if row else None


def still_valid(tx: Transaction, ids: Collection[int]) -> set[int]:
    """Returns the ids, among these, of the tokens that have not expired or been revoked."""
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
    """Returns whether a person has a token with this name for the room, used or not."""
    scopes = tx.column(
        "SELECT room FROM tokens WHERE key = :key AND is_person", key=names.key(name)
    )
    return any(rules.covers(scope, room) for scope in scopes)


def listed(tx: Transaction, issuer: Token | None) -> list[Token]:
    """Returns the live tokens that the issuer may see, by name."""
    return rules.visible_to(issuer, _live(tx))


def add(tx: Transaction, room: rooms.Room, new: NewToken, issuer: Token | None) -> Token:
    """Issues a token if the rules allow it. It replaces any with its name, room and purpose."""
    tx.lock(_LOCK)
    if found := find(tx, new.digest):  # the client asks again, because the answer was lost
        return found
    if error := rules.refusal(new, issuer, _facts(tx, room, new.name)):
        raise error
    if new.is_person:
        people.ensure(tx, room.id, new.name)
    terms = rules.terms(new, issuer, room.name, tx.now.wall)
    if not _replace_earlier(tx, room, new, terms):
        _insert(tx, new, terms)
    if (token := find(tx, new.digest)) is None:
        raise InputError("That token would have expired already. Give a longer time.")
    return token


def revoke(tx: Transaction, room: str, name: str, issuer: Token | None) -> list[Token]:
    """Deletes the name's tokens that work in the room, and their helpers'. Returns what ended."""
    tx.lock(_LOCK)
    visible = listed(tx, issuer)
    revoked = [token.id for token in rules.named(visible, name, room)]
    if not revoked:
        raise NotFoundError(f"No token for '{name}' works in {room}. See `morse token list`.")
    links = tx.rows("SELECT id, parent_id FROM tokens WHERE parent_id IS NOT NULL")
    ended = rules.ended_with(revoked, {row["id"]: row["parent_id"] for row in links})
    tx.execute(f"DELETE FROM tokens WHERE id {tx.among(':ids')}", ids=tx.array(ended))
    return [token for token in visible if token.id in ended]


def _live(tx: Transaction) -> list[Token]:
    return [_token(row) for row in tx.rows(f"{_LIVE_TOKENS} ORDER BY key, id", now=tx.now.wall)]


def _facts(tx: Transaction, room: rooms.Room, name: str) -> rules.Facts:
    person = tx.row("SELECT 1 FROM agents WHERE key = :key AND is_operator", key=names.key(name))
    name_use = _name_use(agents.find(tx, room.id, name))
    return rules.Facts(room.name, _live(tx), name_use, is_person_anywhere=person is not None)


def _name_use(agent: Row | None) -> rules.NameUse:
    if agent is None:
        return "unused"
    if agent["is_operator"]:
        return "person"
    return "agent" if agent["joined"] else "absent"


def _replace_earlier(tx: Transaction, room: rooms.Room, new: NewToken, terms: rules.Terms) -> bool:
    """Reuses the row of a token with the same name, room and purpose. Returns whether it did."""
    earlier = tx.value(
        "SELECT id FROM tokens WHERE key = :key AND room = :room AND purpose = :purpose",
        key=names.key(new.name),
        room=room.name,
        purpose=new.purpose,
    )
    if earlier is not None:
        sql = "UPDATE tokens SET digest = :digest, expires_at = :expires_at WHERE id = :earlier"
        tx.execute(sql, digest=new.digest, expires_at=terms.expires_at, earlier=earlier)
    return earlier is not None


def _insert(tx: Transaction, new: NewToken, terms: rules.Terms) -> None:
    tx.execute(
        """INSERT INTO tokens (digest, key, name, is_person, room, parent_id, purpose, created_at,
                               expires_at, issued_by)
           VALUES (:digest, :key, :name, :is_person, :room, :parent_id, :purpose, :now,
                   :expires_at, :issued_by)""",
        digest=new.digest,
        key=names.key(new.name),
        name=new.name,
        is_person=new.is_person,
        purpose=new.purpose,
        now=tx.now.wall,
        **terms._asdict(),
    )


def _token(row: Row) -> Token:
    return Token(row[0], row[1], bool(row[2]), *row[3:])
