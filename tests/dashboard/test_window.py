"""The log's scrolling arithmetic, with no widget and no store."""

from types import SimpleNamespace

from morse_tui.dashboard.panes.log.window import MOST_GROUPS, Window


def message(number, body=None, kind="message"):
    return SimpleNamespace(
        id=number, body=body or f"note {number}", kind=kind, at=0, cut=0,
        sender="api", person=False, to=("web",), subject=None, thread_id=f"t{number}",
    )  # fmt: skip


def window_of(ids):
    """Returns a window of five rows, in which each message takes two."""
    window = Window(lambda group: 2)
    window.height = 5
    window.append(map(message, ids))
    return window


def rows(window):
    return [(group.first_id, row) for group, row in window.visible()]


def test_it_follows_the_last_rows():
    window = window_of(range(1, 10))
    window.append([message(10)])
    assert rows(window) == [(8, 1), (9, 0), (9, 1), (10, 0), (10, 1)]


def test_once_scrolled_it_stays_put_as_messages_come_at_either_end():
    window = window_of(range(5, 15))
    window.scroll(-3)
    window.append([message(15)])
    window.prepend([message(4)])
    assert rows(window) == [(11, 0), (11, 1), (12, 0), (12, 1), (13, 0)]


def test_scrolling_stops_at_both_ends():
    window = window_of(range(1, 10))
    window.scroll(-100)
    assert (rows(window)[0], window.at_end) == ((1, 0), False)
    window.scroll(100)
    assert (rows(window)[0], window.at_end) == ((7, 1), True)


def test_trimming_keeps_the_rows_on_the_screen():
    window = window_of(range(1, 1000))
    window.reveal(500)
    before = rows(window)
    window.trim()
    assert (rows(window), len(window.groups)) == (before, MOST_GROUPS)
    assert window.has_earlier
    assert window.has_later


def test_copies_fold_but_questions_do_not():
    window = window_of([])
    window.append([message(1, "same"), message(2, "same")])
    window.append([message(3, "same", "ask"), message(4, "same", "ask")])
    assert [(group.first_id, group.count) for group in window.groups] == [(1, 2), (3, 1), (4, 1)]
