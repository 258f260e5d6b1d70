"""Who may issue, see and revoke a token, and on what terms a new token is issued.

The `issuer` is the token of whoever asks. It is `None` for the host: someone who can open the
store itself, and so needs no token. The store gathers the facts, asks these rules, and writes.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError, MorseError, RefusedError
from morse_core.types.tokens import NewToken, Token

NameUse = Literal["unused", "absent", "agent", "person"]
"""Who has a name in a room. An `absent` name is known but off the roster: its agent was retired,
or has yet to join."""


class Facts(NamedTuple):
    """What the store knows when a token is asked for."""

    room: str
    live: Sequence[Token]
    """The tokens of all rooms that have neither expired nor been revoked."""
    name_use: NameUse = "unused"
    """Who has the new token's name in `room`."""
    is_person_anywhere: bool = False
    """Whether a person has the new token's name in any room."""


class Terms(NamedTuple):
    """What the store records about a new token, beside what was asked for."""

    room: str | None
    """`None` for all rooms."""
    parent_id: int | None
    """The token whose revocation also ends this token."""
    issued_by: str | None
    expires_at: float | None


def refusal(new: NewToken, issuer: Token | None, facts: Facts) -> MorseError | None:
    """Returns the error that says why the token may not be issued, or `None` if it may."""
    return (_issuer_refusal(new, issuer, facts) if issuer else None) or _name_refusal(new, facts)


def terms(new: NewToken, issuer: Token | None, room: str, now: float) -> Terms:
    """Returns the terms of a token that may be issued. It expires no later than its issuer."""
    scope = None if new.all_rooms else room
    asked_end = None if new.seconds is None else now + new.seconds
    if issuer is None:
        return Terms(scope, None, None, asked_end)
    end = min((at for at in (asked_end, issuer.expires_at) if at is not None), default=None)
    if issuer.is_person:
        return Terms(scope, None, issuer.name, end)
    return Terms(scope, issuer.id, issuer.issued_by, end)


def covers(scope: str | None, room: str) -> bool:
    """Returns whether a token for `scope`, which is a room or `None` for all, works in `room`."""
    return scope is None or names.key(scope) == names.key(room)


def visible_to(issuer: Token | None, tokens: Iterable[Token]) -> list[Token]:
    """Returns the tokens that the issuer may list and revoke: those no wider than its own."""
    scope = issuer.room if issuer else None
    return [t for t in tokens if (covers(scope, t.room) if t.room else scope is None)]


def named(tokens: Iterable[Token], name: str, room: str | None) -> list[Token]:
    """Returns the tokens with this name that work in `room`, or in any room if it is `None`."""
    same_name = (token for token in tokens if names.key(token.name) == names.key(name))
    return [token for token in same_name if room is None or covers(token.room, room)]


def ended_with(revoked: Iterable[int], parents: Mapping[int, int]) -> set[int]:
    """Returns the ids of the revoked tokens and of all their descendants.

    `parents` maps a token's id to its parent's id.
    """
    ended = set(revoked)
    while children := {child for child, parent in parents.items() if parent in ended} - ended:
        ended |= children
    return ended


def _issuer_refusal(new: NewToken, issuer: Token, facts: Facts) -> RefusedError | None:
    # A revoked token's connection is cut only a moment after the revocation.
    if all(token.id != issuer.id for token in facts.live):
        return RefusedError("Your token has expired or been revoked.")
    if not issuer.is_person:
        return _helper_refusal(new, issuer, facts)
    if issuer.room and new.all_rooms:
        return RefusedError(f"Your token is for {issuer.room}, and cannot issue one for all rooms.")
    is_for_another = names.key(new.name) != names.key(issuer.name)
    if new.is_person and is_for_another and facts.is_person_anywhere:
        # Otherwise one person could speak as another.
        return RefusedError(f"Only {new.name}, or the server's own machine, can issue their token.")
    return None


def _helper_refusal(new: NewToken, issuer: Token, facts: Facts) -> RefusedError | None:
    """Checks an agent's request. It may get a token for a new helper, or restart its own."""
    if new.is_person or new.all_rooms:
        return RefusedError("An agent's token can only get a token for a helper in its room.")
    same_name = named(facts.live, new.name, facts.room)
    is_restart = bool(new.purpose) and {token.helper_of for token in same_name} == {issuer.name}
    if is_restart and len(same_name) < limits.HELPERS:
        return None
    if not is_restart and (same_name or facts.name_use != "unused"):
        return RefusedError(f"'{new.name}' is not a new name here. Give the helper another.")
    if sum(bool(token.helper_of) for token in visible_to(issuer, facts.live)) >= limits.HELPERS:
        return RefusedError(
            f"The limit is {limits.HELPERS} helpers a room. A person can revoke one."
        )
    return None


def _name_refusal(new: NewToken, facts: Facts) -> InputError | None:
    """Checks that the name would not be both a person's and an agent's."""
    same_name = named(facts.live, new.name, None if new.all_rooms else facts.room)
    has_other_kind = any(token.is_person != new.is_person for token in same_name)
    if new.is_person and (has_other_kind or facts.name_use == "agent"):
        return InputError(f"'{new.name}' is an agent's name. Give the person another.")
    if not new.is_person and (has_other_kind or facts.name_use == "person"):
        return names.persons_name(new.name)
    return None
