"""When a reader is told of its mail, and what that costs of the notice ceiling."""

import math

import pytest

from morse_core.rules import attention
from morse_core.rules.attention import ActiveMute, Mail, Reader
from morse_core.system.clock import Moment

NOW = Moment(wall=5000.0, steady=1000.0)
FREE = Reader(NOW)
AT_CEILING = Reader(NOW, notices=[950, 960, 970, 980, 990, 999])
MUTING = Reader(NOW, mutes=[ActiveMute(7, None, 30)])


def mail(number=1, **fields):
    return Mail(number, 7, number, False, "pending", False, False, False, 990.0)._replace(**fields)


def flags(words, every):
    return {name: name in words.split() for name in every.split()}


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ("", False),
        ("typed", True),
        ("first_answer", True),
        ("ask", True),
        ("ask asked_lately", False),
        ("ask asked_lately asked_back", True),
        ("asked_back", False),
    ],
)
def test_what_is_conversation(facts, expected):
    given = flags(facts, "typed first_answer ask asked_lately asked_back")
    assert attention.is_conversation(**given) is expected


@pytest.mark.parametrize(
    ("same", "age", "waiting", "expected"),
    [
        (True, 59, False, True),
        (True, 60, False, False),
        (True, 600, True, True),
        (False, 0, True, False),
    ],
)
def test_what_is_a_duplicate(same, age, waiting, expected):
    assert (
        attention.is_duplicate(same_words=same, previous_age=age, previous_waiting=waiting)
        is expected
    )


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ("online", "pending"),
        ("", "offline"),
        ("stopped pressing online", "stopped"),
        ("duplicate muted online", "duplicate"),
        ("muted", "muted"),
        ("pressing duplicate muted online", "pending"),
    ],
)
def test_the_verdict_at_filing(facts, verdict):
    assert attention.at_filing(**flags(facts, "stopped pressing duplicate muted online")) == verdict


@pytest.mark.parametrize(
    ("notices", "seconds"),
    [
        ([999] * 5, 0),
        (AT_CEILING.notices, 10),
        ([940, *[999] * 5], 0),
        pytest.param([2000] * 6, 0, id="before a reboot"),
    ],
)
def test_the_ceiling_is_six_notices_in_any_minute(notices, seconds):
    assert attention.gate_opens_in(Reader(NOW, notices)) == seconds


@pytest.mark.parametrize(
    ("unread", "reader", "verdicts", "tells", "look_again_in"),
    [
        ([], FREE, {}, False, math.inf),
        ([mail(1), mail(2)], FREE, {1: "noticed", 2: "coalesced"}, True, math.inf),
        ([mail(announced=True)], FREE, {}, False, math.inf),
        ([mail(verdict="offline")], FREE, {}, True, math.inf),
        ([mail(verdict="duplicate")], FREE, {}, False, 50),
        ([mail(verdict="duplicate", filed=940)], FREE, {}, True, math.inf),
        ([mail()], AT_CEILING, {1: "rate_limited"}, False, 10),
        ([mail()], MUTING, {1: "muted"}, False, 30),
        ([mail(urgent=True)], MUTING, {1: "noticed"}, True, math.inf),
    ],
)
def test_a_seam(unread, reader, verdicts, tells, look_again_in):
    decision = attention.at_seam(unread, reader)
    assert (decision.verdicts, decision.look_again_in) == (verdicts, look_again_in)
    assert decision.tell is decision.notice is tells


def test_a_reminder_needs_no_mail_but_obeys_the_ceiling():
    assert attention.at_seam([], FREE, reminding=True).notice
    held = attention.at_seam([], AT_CEILING, reminding=True)
    assert (held.tell, held.look_again_in) == (False, 10)


def test_conversation_wakes_past_the_ceiling_and_brings_the_chatter_along():
    decision = attention.at_idle([mail(1), mail(2, conversation=True)], AT_CEILING)
    assert (decision.tell, decision.notice) == (True, False)
    assert decision.verdicts == {1: "coalesced", 2: "conversation"}


@pytest.mark.parametrize(
    ("item", "asking", "awaited", "ends"),
    [
        (mail(), False, None, False),
        (mail(conversation=True), True, None, True),
        (mail(announced=True), True, None, True),
        (mail(redelivered=True), False, None, True),
        (mail(announced=True, inlined=True), False, None, True),
        (mail(announced=True, inlined=True), True, None, False),
        (mail(announced=True, inlined=True), True, 1, True),
    ],
)
def test_what_ends_a_park_without_a_notice(item, asking, awaited, ends):
    decision = attention.at_park([item], AT_CEILING, asking=asking, awaited=awaited)
    assert (decision.tell, decision.notice) == (ends, False)


def test_only_muted_mail_that_could_not_end_a_park_is_set_aside():
    unread = [mail(1), mail(2, sender=8), mail(3, redelivered=True), mail(4, conversation=True)]
    assert attention.at_idle(unread, MUTING).muted == [1]


@pytest.mark.parametrize(
    ("mutes", "seconds"),
    [
        ([], 0),
        ([(7, None, 30)], 30),
        ([(None, 3, 30)], 30),
        ([(7, 3, 30)], 30),
        ([(7, 4, 30), (8, 3, 30), (8, None, 30)], 0),
        ([(7, None, 30), (None, 3, 90)], 90),
    ],
)
def test_the_longest_matching_mute_counts(mutes, seconds):
    assert attention.mute_left([ActiveMute(*m) for m in mutes], sender=7, thread=3) == seconds


@pytest.mark.parametrize(
    ("texts", "urgent", "fits"),
    [
        (["x" * 280] * 3, False, True),
        (["x"] * 4, False, False),
        (["é" * 141], False, False),
        (["a\nb"], False, False),
        (["a\nb"] * 4, True, True),
        (["x" * 3000, "x" * 3001], True, False),
    ],
)
def test_what_a_notice_may_quote(texts, urgent, fits):
    assert attention.may_inline(texts, urgent=urgent) is fits
