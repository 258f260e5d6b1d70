"""Who may issue, see and revoke a token."""

import pytest

from morse_core import limits
from morse_core.errors import InputError, RefusedError
from morse_core.rules import tokens
from morse_core.rules.lookalikes import passes_for
from morse_core.rules.tokens import Grant
from morse_core.types.tokens import NewToken, Token


def token(number, name, **fields):
    return Token(number, name, False, "shop", None, 0.0, None, None, None)._replace(**fields)


def helper(number, name):
    return token(number, name, helper_of="lead", issued_by="guest", parent_id=3, purpose="join")


def new(name="fresh", **fields):
    return NewToken(name, "digest", **fields)


HOST = None
ADMIN = token(1, "admin", is_person=True, room=None)
GUEST = token(2, "guest", is_person=True)
LEAD = token(3, "lead", issued_by="guest", parent_id=2, expires_at=500.0)
HELPER = helper(4, "helper")
FAR = token(5, "far", room="lab")
FRIEND = token(6, "friend", is_person=True, issued_by="guest", parent_id=2)
LIVE = [ADMIN, GUEST, LEAD, HELPER, FAR, FRIEND]
FULL = [*LIVE, *(helper(10 + n, f"h{n}") for n in range(limits.HELPERS - 1))]
GRANTS = [
    *(Grant(t.name, t.room, t.is_person, t.issued_by, t.helper_of) for t in LIVE),
    Grant("former", "shop", is_person=True),
    Grant("abroad", "lab", is_person=True),
    Grant("gone", "shop", False, "guest", "lead"),
]
MANY = [Grant(f"n{n}", "shop", False, "guest", "lead") for n in range(limits.HELPER_NAMES)]
FACTS = tokens.Facts("shop", LIVE, GRANTS)


@pytest.mark.parametrize(
    ("asked", "issuer", "facts"),
    [
        (new("guest", is_person=True), HOST, {}),
        (new("former"), HOST, {}),
        (new(is_person=True, all_rooms=True), ADMIN, {}),
        (new("GUEST", is_person=True), GUEST, {}),
        (new("friend", is_person=True), GUEST, {}),
        (new("lead"), GUEST, {"name_use": "agent"}),
        (new("helper"), GUEST, {}),
        (new("lead", purpose="launch"), FRIEND, {}),
        (new("gone", purpose="launch"), FRIEND, {}),
        (new("far", is_person=True), GUEST, {"name_use": "absent"}),
        (new(), LEAD, {}),
        (new("far"), LEAD, {}),
        (new("gone"), LEAD, {"name_use": "agent", "grants": GRANTS + MANY}),
        (new("helper", purpose="join"), LEAD, {"name_use": "agent", "live": FULL}),
    ],
)
def test_what_may_be_issued(asked, issuer, facts):
    assert tokens.refusal(asked, issuer, FACTS._replace(**facts)) is None


@pytest.mark.parametrize(
    ("asked", "issuer", "facts", "kind", "words"),
    [
        (new(), GUEST, {"live": [ADMIN]}, RefusedError, "expired or been revoked"),
        (new(all_rooms=True), GUEST, {}, RefusedError, "cannot issue one for all rooms"),
        (new("guest", is_person=True), ADMIN, {}, RefusedError, "Only guest"),
        (new("former", is_person=True), GUEST, {}, RefusedError, "Only former"),
        (new("abroad", is_person=True), GUEST, {}, RefusedError, "Only abroad"),
        (new("operator", is_person=True), GUEST, {}, RefusedError, "Only operator"),
        (new("former", purpose="launch"), GUEST, {}, InputError, "the person's name"),
        (new("lead"), FRIEND, {}, RefusedError, "Someone else gave"),
        (new("helper", purpose="launch"), FRIEND, {}, RefusedError, "Someone else gave"),
        (new(is_person=True), LEAD, {}, RefusedError, "only get a token for a helper"),
        (new(all_rooms=True), LEAD, {}, RefusedError, "only get a token for a helper"),
        (new("former"), LEAD, {}, RefusedError, "not a new name"),
        (new("lead", purpose="join"), HELPER, {}, RefusedError, "not a new name"),
        (new(purpose="join"), LEAD, {"name_use": "absent"}, RefusedError, "not a new name"),
        (new(), LEAD, {"is_issuer_stopped": True}, RefusedError, "is stopped"),
        (new(), LEAD, {"live": FULL}, RefusedError, "helpers a room"),
        (new("helper", purpose="other"), LEAD, {"live": FULL}, RefusedError, "helpers a room"),
        (new(), LEAD, {"grants": MANY}, RefusedError, "may give 500 names"),
        (new("gu\u0435st"), LEAD, {}, InputError, "looks like the name 'guest'"),
        (new("Iead"), LEAD, {}, InputError, "looks like the name 'lead'"),
        (new("0perator", is_person=True), GUEST, {}, InputError, "looks like"),
        (new("h\u0435lper", is_person=True), HOST, {}, InputError, "looks like"),
        (new("Lead", is_person=True), HOST, {}, InputError, "an agent's name"),
        (new(is_person=True), HOST, {"name_use": "agent"}, InputError, "an agent's name"),
        (new("far", is_person=True, all_rooms=True), HOST, {}, InputError, "an agent's name"),
        (new("admin"), HOST, {}, InputError, "the person's name"),
        (new(), HOST, {"name_use": "person"}, InputError, "the person's name"),
    ],
)
def test_what_is_refused(asked, issuer, facts, kind, words):
    error = tokens.refusal(asked, issuer, FACTS._replace(**facts))
    assert type(error) is kind
    assert words in str(error)


@pytest.mark.parametrize(
    ("asked", "issuer", "terms"),
    [
        (new(all_rooms=True), HOST, (None, None, None, None)),
        (new(seconds=60), HOST, ("shop", None, None, 160)),
        (new(), GUEST, ("shop", 2, "guest", None)),
        (new(), LEAD, ("shop", 3, "guest", 500)),
        (new(seconds=60), LEAD, ("shop", 3, "guest", 160)),
        (new(seconds=900), LEAD, ("shop", 3, "guest", 500)),
    ],
)
def test_a_token_records_its_issuer_and_expires_no_later(asked, issuer, terms):
    assert tokens.terms(asked, issuer, "shop", now=100.0) == terms


@pytest.mark.parametrize(
    ("asked", "issuer", "displaced"),
    [
        (new("friend", is_person=True), HOST, [FRIEND]),
        (new("helper"), HOST, [HELPER]),
        (new("helper", purpose="launch"), GUEST, [HELPER]),
        (new("friend", is_person=True), GUEST, []),
        (new("friend", is_person=True), FRIEND, []),
        (new("helper"), LEAD, []),
        (new("lead"), HOST, []),
    ],
)
def test_a_new_giver_ends_the_earlier_tokens_of_a_person_or_a_helper(asked, issuer, displaced):
    assert tokens.displaced(asked, issuer, FACTS) == displaced


def test_only_its_own_giver_replaces_a_token():
    again = new("helper", purpose="join")
    assert [tokens.replaced(again, by, FACTS) for by in (LEAD, GUEST, HOST)] == [HELPER, None, None]


@pytest.mark.parametrize(
    ("issuer", "visible", "revocable"),
    [
        (HOST, LIVE, LIVE),
        (ADMIN, LIVE, LIVE),
        (GUEST, [GUEST, LEAD, HELPER, FRIEND], [GUEST, LEAD, HELPER, FRIEND]),
        (FRIEND, [GUEST, LEAD, HELPER, FRIEND], [FRIEND]),
    ],
)
def test_who_sees_and_who_revokes(issuer, visible, revocable):
    assert tokens.visible_to(issuer, LIVE) == visible
    assert [one for one in LIVE if tokens.may_revoke(issuer, one, LIVE)] == revocable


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


def test_a_revocation_ends_every_descendant():
    assert tokens.with_descendants([GUEST], LIVE) == [GUEST, LEAD, HELPER, FRIEND]
    assert tokens.with_descendants([LEAD, FAR], LIVE) == [LEAD, HELPER, FAR]


@pytest.mark.parametrize(
    ("name", "other", "passes"),
    [
        ("s\u0430m", "sam", True),
        ("\u041aim", "kim", True),
        ("\uff53am", "Sam", True),
        ("sarn", "sam", True),
        ("SAM", "sam", False),
        ("jose", "josé", False),
        ("web1", "web2", False),
        ("राम", "sam", False),
    ],
)
def test_which_names_look_alike(name, other, passes):
    assert passes_for(name, other) == passes_for(other, name) == passes
