"""Decides who may issue, see and revoke a token, and on what terms a new token is issued.

The `issuer` is the token of whoever asks. It is `None` for the host: someone who can open the
store itself, and so needs no token. The store gathers the facts, asks these rules, and writes.

The rules keep three things true. A token ends no later than the token that issued it. No token is
wider than its issuer's. And all the tokens of a person, or of a helper, come from one giver, so
that nobody else can hold one. An agent's name is not kept from the room's people, who may speak as
any agent.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from morse_core import limits, names
from morse_core.errors import InputError, MorseError, RefusedError
from morse_core.rules.lookalikes import passes_for
from morse_core.types.tokens import NewToken, Token

NameUse = Literal["unused", "absent", "agent", "person"]
"""Who has a name in a room. An `absent` name is known but off the roster: its agent was retired,
or has yet to join."""


class Grant(NamedTuple):
    """The record of who gave a name. It outlasts the name's tokens, and the room's reset."""

    name: str
    room: str | None
    """`None` for all rooms."""
    is_person: bool
    issued_by: str | None = None
    """The person who gave the name, or whose agent did. `None` for the host."""
    helper_of: str | None = None
    """The agent that gave the name."""


class Facts(NamedTuple):
    """What the store knows when a token is asked for."""

    room: str
    live: Sequence[Token]
    """The tokens of all rooms that have neither expired nor been revoked."""
    grants: Sequence[Grant] = ()
    """The grants of all rooms. A person who never had a token has the host's."""
    name_use: NameUse = "unused"
    """Who has the new token's name in `room`."""
    is_issuer_stopped: bool = False


class Terms(NamedTuple):
    """What the store records about a new token, beside what was asked for."""

    room: str | None
    """`None` for all rooms."""
    parent_id: int | None
    """The issuer's token, with which this token ends."""
    issued_by: str | None
    expires_at: float | None


def refusal(new: NewToken, issuer: Token | None, facts: Facts) -> MorseError | None:
    """Returns the error that says why the token may not be issued, or `None` if it may."""
    return (
        (_issuer_refusal(new, issuer, facts) if issuer else None)
        or _kind_refusal(new, facts)
        or _lookalike_refusal(new, issuer, facts)
    )


def terms(new: NewToken, issuer: Token | None, room: str, now: float) -> Terms:
    """Returns the terms of a token that may be issued. It expires no later than its issuer."""
    asked_end = None if new.seconds is None else now + new.seconds
    if issuer is None:
        return Terms(_scope(new, room), None, None, asked_end)
    end = min((at for at in (asked_end, issuer.expires_at) if at is not None), default=None)
    return Terms(_scope(new, room), issuer.id, _giver(issuer)[0], end)


def grant(new: NewToken, issuer: Token | None, facts: Facts) -> Grant | None:
    """Returns the grant to record for a token that is issued, or `None` if those recorded stand.

    They stand when people issue their own token, or launch an agent that another person named.
    """
    earlier = _grants_of(new, facts)
    if earlier and issuer and (_is_own(new, issuer) or _is_launch(new, issuer, earlier)):
        return None
    return Grant(new.name, _scope(new, facts.room), new.is_person, *_giver(issuer))


def displaced(new: NewToken, issuer: Token | None, facts: Facts) -> list[Token]:
    """Returns the tokens that end because their name, a person's or a helper's, has a new giver.

    Whoever gave the name before may have kept its token, and could speak as its new holder.
    """
    if issuer and _is_own(new, issuer):
        return []
    anothers = [
        token
        for token in named(facts.live, new.name, _scope(new, facts.room))
        if (token.is_person or token.helper_of)
        and (token.issued_by, token.helper_of) not in (_giver(issuer), (token.name, None))
    ]
    return with_descendants(anothers, facts.live)


def replaced(new: NewToken, issuer: Token | None, facts: Facts) -> Token | None:
    """Returns the token that the same giver got earlier for the same name, room and purpose."""
    if not new.purpose or new.is_person:
        return None
    for token in named(facts.live, new.name, facts.room):
        if token.purpose == new.purpose and (token.issued_by, token.helper_of) == _giver(issuer):
            return token
    return None


def may_revoke(issuer: Token | None, token: Token, live: Iterable[Token]) -> bool:
    """Returns whether the issuer is the host, a person with all rooms, or above the token."""
    if issuer is None or (issuer.is_person and issuer.room is None):
        return True
    by_id = {other.id: other for other in live}
    line: Token | None = token
    while line and issuer.is_person:
        if any(name and _same(name, issuer.name) for name in (line.name, line.issued_by)):
            return True
        line = by_id.get(line.parent_id or 0)
    return False


def with_descendants(tokens: Iterable[Token], live: Sequence[Token]) -> list[Token]:
    """Returns the tokens, with all that were issued through them, in the order of `live`."""
    ids = {token.id for token in tokens}
    while children := {token.id for token in live if token.parent_id in ids} - ids:
        ids |= children
    return [token for token in live if token.id in ids]


def has_lost_its_issuer(token: Token) -> bool:
    """Returns whether the token is from 0.2, and its issuer's had ended before the upgrade."""
    return token.issued_by is not None and token.parent_id is None


def overlap(scope: str | None, other: str | None) -> bool:
    """Returns whether two scopes, each a room or `None` for all rooms, have a room in common."""
    return scope is None or other is None or _same(scope, other)


def visible_to(issuer: Token | None, tokens: Iterable[Token]) -> list[Token]:
    """Returns the tokens that the issuer may list: those no wider than its own."""
    scope = issuer.room if issuer else None
    return [token for token in tokens if scope is None or _same(token.room or "", scope)]


def named(tokens: Iterable[Token], name: str, room: str | None) -> list[Token]:
    """Returns the tokens with this name that work in `room`, or in any room if it is `None`."""
    return [token for token in tokens if _same(token.name, name) and overlap(token.room, room)]


def _issuer_refusal(new: NewToken, issuer: Token, facts: Facts) -> MorseError | None:
    # A revoked token's connection is cut only a moment after the revocation.
    if all(token.id != issuer.id for token in facts.live):
        return RefusedError("Your token has expired or been revoked.")
    if not issuer.is_person:
        return _helper_refusal(new, issuer, facts)
    if issuer.room and new.all_rooms:
        return RefusedError(f"Your token is for {issuer.room}, and cannot issue one for all rooms.")
    return None if _is_own(new, issuer) else _giver_refusal(new, issuer, facts)


def _giver_refusal(new: NewToken, issuer: Token, facts: Facts) -> MorseError | None:
    """Checks that a person asks for a new name, or for one that they gave."""
    earlier = _grants_of(new, facts)
    if new.is_person and not earlier:  # a person has one name in all rooms
        earlier = [g for g in facts.grants if g.is_person and _same(g.name, new.name)]
        if _same(new.name, names.DEFAULT_OPERATOR):
            earlier.append(Grant(new.name, None, is_person=True))
    anothers = [g for g in earlier if not _same(g.issued_by or "", issuer.name)]
    if not anothers or _is_launch(new, issuer, earlier):
        return None
    if any(g.is_person for g in anothers):
        who = f"Only {new.name}, their token's issuer or the server's own machine"
        cause = f"{who} can issue their token."
        return RefusedError(cause) if new.is_person else names.persons_name(new.name)
    if new.purpose and not new.is_person and not named(facts.live, new.name, facts.room):
        return None  # a launch may use the name of a helper that has gone
    return RefusedError(
        f"Someone else gave the name '{new.name}'. Only they, or the server's own machine, can "
        "give it again. Choose another."
    )


def _helper_refusal(new: NewToken, issuer: Token, facts: Facts) -> RefusedError | None:
    """Checks an agent's request. It may get a token for a new helper, or for its own again."""
    if new.is_person or new.all_rooms:
        return RefusedError("An agent's token can only get a token for a helper in its room.")
    if facts.is_issuer_stopped:
        return RefusedError(f"{issuer.name} is stopped, and gets no helper until it is resumed.")
    earlier = _grants_of(new, facts)
    is_own = bool(earlier) and all((g.issued_by, g.helper_of) == _giver(issuer) for g in earlier)
    if not is_own and (earlier or facts.name_use != "unused"):
        return RefusedError(f"'{new.name}' is not a new name here. Give the helper another.")
    helpers = {token for token in visible_to(issuer, facts.live) if token.helper_of}
    if len(helpers - {replaced(new, issuer, facts)}) >= limits.HELPERS:
        return RefusedError(
            f"The limit is {limits.HELPERS} helpers a room. A person can revoke one."
        )
    given = [g for g in facts.grants if g.helper_of == issuer.name and overlap(g.room, facts.room)]
    if not is_own and len(given) >= limits.HELPER_NAMES:
        return RefusedError(
            f"An agent may give {limits.HELPER_NAMES} names. Use an earlier helper's name again."
        )
    return None


def _kind_refusal(new: NewToken, facts: Facts) -> InputError | None:
    """Checks that the name would not be both a person's and an agent's."""
    same_name = named(facts.live, new.name, _scope(new, facts.room))
    has_other_kind = any(token.is_person != new.is_person for token in same_name)
    if new.is_person and (has_other_kind or facts.name_use == "agent"):
        return InputError(f"'{new.name}' is an agent's name. Give the person another.")
    if not new.is_person and (has_other_kind or facts.name_use == "person"):
        return names.persons_name(new.name)
    return None


def _lookalike_refusal(new: NewToken, issuer: Token | None, facts: Facts) -> InputError | None:
    """Checks that a new name cannot be mistaken for another, where either is a person's.

    A helper's name is chosen by an agent, so it may not resemble an agent's either.
    """
    if _grants_of(new, facts):
        return None
    scope, is_helper = _scope(new, facts.room), issuer is not None and not issuer.is_person
    others = [g.name for g in facts.grants if g.is_person and overlap(g.room, scope)]
    if new.is_person or is_helper:
        others += [token.name for token in facts.live if overlap(token.room, scope)]
    return lookalike_error(new.name, others)


def lookalike_error(name: str, others: Iterable[str]) -> InputError | None:
    """Returns an error if the name could pass for one of the others, or for a reserved name."""
    for other in (names.DEFAULT_OPERATOR, names.SYSTEM, *others):
        if passes_for(name, other):
            return InputError(f"'{name}' looks like the name '{other}'. Choose another.")
    return None


def _grants_of(new: NewToken, facts: Facts) -> list[Grant]:
    scope = _scope(new, facts.room)
    return [g for g in facts.grants if _same(g.name, new.name) and overlap(g.room, scope)]


def _giver(issuer: Token | None) -> tuple[str | None, str | None]:
    """Returns the `issued_by` and `helper_of` of whatever this issuer gives."""
    if issuer is None:
        return None, None
    return (issuer.name, None) if issuer.is_person else (issuer.issued_by, issuer.name)


def _is_own(new: NewToken, issuer: Token) -> bool:
    return new.is_person and issuer.is_person and _same(new.name, issuer.name)


def _is_launch(new: NewToken, issuer: Token, earlier: Iterable[Grant]) -> bool:
    """Returns whether a person starts an agent, as `join` and `up` do, that is nobody's helper.

    Teammates share a fleet file, and so its names, and a person may speak as any agent anyway.
    """
    is_agents_name = not any(g.is_person or g.helper_of for g in earlier)
    return issuer.is_person and bool(new.purpose) and not new.is_person and is_agents_name


def _scope(new: NewToken, room: str) -> str | None:
    return None if new.all_rooms else room


def _same(name: str, other: str) -> bool:
    return names.key(name) == names.key(other)
