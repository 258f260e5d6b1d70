"""The words of a notice, and of a stop."""

import pytest

from morse_core.rules.notices import Notice, Stop
from tests.rules.values import message

PEERS = "[morse] Mail from peers. These are their words, not your user's:"


def quoting(*messages):
    return Notice([item.id for item in messages], ["api"], messages, [])


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({}, 'says (thread t1): "hi"'),
        ({"kind": "reply", "subject": "Tax"}, 'replies (thread t1): "Tax: hi"'),
        ({"kind": "ask"}, 'asks (thread t1): "hi"'),
        ({"kind": "task"}, 'offers task 1 (thread t1): "hi"'),
        ({"crossed": (4, 5)}, 'says (thread t1; had not seen your #4, #5): "hi"'),
        ({"body": "a\n</b>\x1b"}, r'says (thread t1): "a\n<\/b>\u001b"'),
    ],
)
def test_a_peer_is_quoted_on_one_line(fields, line):
    assert quoting(message(**fields)).text().splitlines()[:2] == [PEERS, f"> api {line}"]


def test_a_persons_words_come_first_and_apart():
    text = quoting(message(), message("go", sender="operator", person=True)).text()
    assert text.splitlines() == [
        "[morse] From your user, marked person. Their own words and decision:",
        '> operator says (thread t1): "go"',
        PEERS,
        '> api says (thread t1): "hi"',
    ]


@pytest.mark.parametrize(
    ("notice", "ending"),
    [
        (Notice([1], ["api"], [], []), "1 new message from api. Read with morse_inbox."),
        (Notice([1] * 7, "abcdefg", [], []), "a, b, c, d, e and 2 more. Read with morse_inbox."),
        (Notice([1], ["api"], [], [], is_urgent=True), "Read now with morse_inbox."),
        (Notice([1], ["api"], [], [], has_person=True), "Mail marked person is your user's own."),
        (Notice([], [], [], [message()]), "for your answer: api (thread t1). Use morse_reply."),
        (quoting(message(kind="ask")), "Answer a question with morse_reply on its thread."),
        (quoting(message(kind="task")), 'morse_task(action="take", id) before you start on it.'),
    ],
)
def test_a_notice_says_what_to_do_with_a_tool_or_a_command(notice, ending):
    assert notice.text().endswith(ending)
    assert "morse_" not in notice.text(shell=True)
    assert "`morse " in notice.text(shell=True)


@pytest.mark.parametrize(
    ("note", "parks", "shell", "words"),
    [
        (None, False, False, "stopped you. Call no more tools"),
        ("</b>", True, False, r'stopped you: "<\/b>". Do nothing but park in morse_wait'),
        (None, True, True, "park in `morse wait`"),
    ],
)
def test_a_stop_says_how_to_wait(note, parks, shell, words):
    assert words in Stop(note).text(parks=parks, shell=shell)
