"""Who may issue, see and revoke a token."""

import pytest

from morse_core import limits
from morse_core.errors import InputError, RefusedError
from morse_core.rules import tokens
from morse_core.types.tokens import NewToken, Token


def token(number, name, **fields):
    return Token(number, name, False, "shop", None, 0.0, None, None, None)._replace(**fields)


def new(name="fresh", **fields):
    return NewToken(name, "digest", **fields)


HOST = None
ADMIN = token(1, "admin", is_person=True, room=None)
GUEST = token(2, "guest", is_person=True)
LEAD = token(3, "lead", issued_by="guest", expires_at=500.0)
HELPER = token(4, "helper", helper_of="lead")
FAR = token(5, "far", room="lab")
LIVE = [ADMIN, GUEST, LEAD, HELPER, FAR]
FULL = [*LIVE, *(token(10 + n, f"h{n}", helper_of="lead") for n in range(limits.HELPERS - 1))]
KNOWN = {"is_person_anywhere": True}


def refusal(asked, issuer, facts):
    return tokens.refusal(asked, issuer, tokens.Facts("shop", LIVE)._replace(**facts))


@pytest.mark.parametrize(
    ("asked", "issuer", "facts"),
    [
        (new("guest", is_person=True), HOST, KNOWN),
        (new(is_person=True, all_rooms=True), ADMIN, {}),
        (new("GUEST", is_person=True), GUEST, KNOWN),
        (new("lead"), GUEST, {"name_use": "agent"}),
        (new("far", is_person=True), GUEST, {"name_use": "absent"}),
        (new(), LEAD, {}),
        (new("far"), LEAD, {}),
        (new("helper", purpose="join"), LEAD, {"name_use": "agent", "live": FULL}),
    ],
)
def test_what_may_be_issued(asked, issuer, facts):
    assert refusal(asked, issuer, facts) is None


@pytest.mark.parametrize(
    ("asked", "issuer", "facts", "kind", "words"),
    [
        (new(), GUEST, {"live": [ADMIN]}, RefusedError, "expired or been revoked"),
        (new(all_rooms=True), GUEST, {}, RefusedError, "cannot issue one for all rooms"),
        (new("guest", is_person=True), ADMIN, KNOWN, RefusedError, "Only guest"),
        (new(is_person=True), LEAD, {}, RefusedError, "only get a token for a helper"),
        (new(all_rooms=True), LEAD, {}, RefusedError, "only get a token for a helper"),
        (new("helper"), LEAD, {}, RefusedError, "not a new name"),
        (new("lead", purpose="join"), HELPER, {}, RefusedError, "not a new name"),
        (new(purpose="join"), LEAD, {"name_use": "absent"}, RefusedError, "not a new name"),
        (new(), LEAD, {"live": FULL}, RefusedError, "helpers a room"),
        (new("Lead", is_person=True), HOST, {}, InputError, "an agent's name"),
        (new(is_person=True), HOST, {"name_use": "agent"}, InputError, "an agent's name"),
        (new("far", is_person=True, all_rooms=True), HOST, {}, InputError, "an agent's name"),
        (new("admin"), HOST, {}, InputError, "the person's name"),
        (new(), HOST, {"name_use": "person"}, InputError, "the person's name"),
    ],
)
def test_what_is_refused(asked, issuer, facts, kind, words):
    error = refusal(asked, issuer, facts)
    assert type(error) is kind
    assert words in str(error)


@pytest.mark.parametrize(
    ("asked", "issuer", "terms"),
    [
        (new(all_rooms=True), HOST, (None, None, None, None)),
        (new(seconds=60), HOST, ("shop", None, None, 160)),
        (new(), GUEST, ("shop", None, "guest", None)),
        (new(), LEAD, ("shop", 3, "guest", 500)),
        (new(seconds=60), LEAD, ("shop", 3, "guest", 160)),
        (new(seconds=900), LEAD, ("shop", 3, "guest", 500)),
    ],
)
def test_a_token_records_its_issuer_and_expires_no_later(asked, issuer, terms):
    assert tokens.terms(asked, issuer, "shop", now=100.0) == terms


@pytest.mark.parametrize(
    ("issuer", "visible"), [(HOST, LIVE), (ADMIN, LIVE), (GUEST, [GUEST, LEAD, HELPER])]
)
def test_nobody_sees_a_token_wider_than_their_own(issuer, visible):
    assert tokens.visible_to(issuer, LIVE) == visible


@pytest.mark.parametrize(
    ("name", "room", "found"),
    [
        ("LEAD", "Shop", [LEAD]),
        ("admin", "lab", [ADMIN]),
        ("far", "shop", []),
        ("far", None, [FAR]),
    ],
)
def test_a_name_finds_the_tokens_that_work_in_the_room(name, room, found):
    assert tokens.named(LIVE, name, room) == found


@pytest.mark.parametrize(
    ("revoked", "ended"), [([1], {1, 2, 3}), ([2], {2, 3}), ([3, 4], {3, 4, 5})]
)
def test_a_revocation_ends_every_descendant(revoked, ended):
    assert tokens.ended_with(revoked, parents={3: 2, 2: 1, 5: 4}) == ended
