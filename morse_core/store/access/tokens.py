"""Keeps the server's tokens, as hashes. `rules.tokens` decides who may issue and revoke them."""

from collections.abc import Collection

from morse_core import names
from morse_core.errors import InputError, NotFoundError, RefusedError
from morse_core.rules import tokens as rules
from morse_core.store import rooms
from morse_core.store.access import grants
from morse_core.store.members import agents, people
from morse_core.store.transaction import Row, Transaction
from morse_core.types.tokens import NewToken, Token

_LOCK = "* tokens"
"""The lock for all tokens, since a token may span rooms. No room can have this name."""
_LIVE_TOKENS = """SELECT id, name, is_person, room,
                    (SELECT name FROM tokens parent
                     WHERE parent.id = t.parent_id AND NOT parent.is_person),
                    created_at, expires_at, used_at, issued_by, parent_id, purpose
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


def listed(tx: Transaction, issuer: Token | None) -> list[Token]:
    """Returns the live tokens that the issuer may see, by name."""
    return rules.visible_to(issuer, _live(tx))


def add(tx: Transaction, room: rooms.Room, new: NewToken, issuer: Token | None) -> Token:
    """Issues a token if the rules allow it, and ends the tokens that it replaces or displaces."""
    tx.lock(_LOCK)
    if found := find(tx, new.digest):  # the client asks again, because the answer was lost
        return found
    _delete_expired(tx)
    facts = _facts(tx, room, new.name, issuer)
    # The issuer may have been handed to a newer parent, with a shorter life, since it signed in.
    issuer = next((token for token in facts.live if issuer and token.id == issuer.id), issuer)
    if error := rules.refusal(new, issuer, facts):
        raise error
    if new.is_person:
        people.ensure(tx, room.id, new.name)
    _delete(tx, rules.displaced(new, issuer, facts))
    if grant := rules.grant(new, issuer, facts):
        grants.record(tx, grant)
    _insert(tx, new, rules.terms(new, issuer, room.name, tx.now.wall))
    if (token := find(tx, new.digest)) is None:
        raise InputError("That token would have expired already. Give a longer time.")
    if earlier := rules.replaced(new, issuer, facts):
        _hand_over(tx, earlier, token, rules.with_descendants([earlier], facts.live))
    return token


def revoke(tx: Transaction, room: str, name: str, issuer: Token | None) -> list[Token]:
    """Ends the name's tokens for the room, and all that descend from them. Returns what ended."""
    tx.lock(_LOCK)
    live = _live(tx)
    theirs = rules.named(rules.visible_to(issuer, live), name, room)
    if not theirs:
        raise NotFoundError(f"No token for '{name}' works in {room}. See `morse token list`.")
    allowed = [token for token in theirs if rules.may_revoke(issuer, token, live)]
    if not allowed:
        raise RefusedError(
            f"Only its owner, its issuers, a person with all rooms or the server's own machine can "
            f"revoke the token of {theirs[0].name}."
        )
    ended = rules.with_descendants(allowed, live)
    _delete(tx, ended)
    return ended


def forget_expired(tx: Transaction) -> None:
    """Deletes the tokens that have expired. The record of who gave their names stays."""
    tx.lock(_LOCK)
    _delete_expired(tx)


def _live(tx: Transaction) -> list[Token]:
    return [_token(row) for row in tx.rows(f"{_LIVE_TOKENS} ORDER BY key, id", now=tx.now.wall)]


def _facts(tx: Transaction, room: rooms.Room, name: str, issuer: Token | None) -> rules.Facts:
    asker = agents.find(tx, room.id, issuer.name) if issuer else None
    return rules.Facts(
        room.name,
        _live(tx),
        grants.every(tx),
        _name_use(agents.find(tx, room.id, name)),
        is_issuer_stopped=bool(asker and asker["stop"]),
    )


def _name_use(agent: Row | None) -> rules.NameUse:
    if agent is None:
        return "unused"
    if agent["is_operator"]:
        return "person"
    return "agent" if agent["joined"] else "absent"


def _hand_over(tx: Transaction, earlier: Token, token: Token, family: list[Token]) -> None:
    """Ends a replaced token. Its helpers carry on under the new token, and for no longer."""
    sql = "UPDATE tokens SET parent_id = :token WHERE parent_id = :earlier"
    tx.execute(sql, token=token.id, earlier=earlier.id)
    if token.expires_at is not None:
        tx.execute(
            f"""UPDATE tokens SET expires_at = :end
                WHERE id {tx.among(":ids")} AND (expires_at IS NULL OR expires_at > :end)""",
            end=token.expires_at,
            ids=tx.array(member.id for member in family),
        )
    _delete(tx, [earlier])


def _delete(tx: Transaction, ended: list[Token]) -> None:
    if ended:
        tx.needs_sync = True  # a revocation must outlast a power cut
        ids = tx.array(token.id for token in ended)
        tx.execute(f"DELETE FROM tokens WHERE id {tx.among(':ids')}", ids=ids)


def _delete_expired(tx: Transaction) -> None:
    tx.execute("DELETE FROM tokens WHERE expires_at <= :now", now=tx.now.wall)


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
