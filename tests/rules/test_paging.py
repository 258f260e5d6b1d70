"""How much mail fits one result."""

import json

import pytest

from morse_core.rules import paging
from morse_core.text import visible
from tests.rules.values import message


@pytest.mark.parametrize("text", ["plain", "é漢🙂", '"\\', "a\r\nb\t", "\x1b\x00", "\u202e"])
def test_the_weight_is_no_less_than_the_encoded_size(text):
    encoded = visible(json.dumps(text, ensure_ascii=False))[1:-1].encode()
    assert paging.weight(text) >= len(encoded)


@pytest.mark.parametrize(
    ("size", "lengths", "shown"),
    [
        (1000, [100] * 4, [100, 100, 100, None]),
        (1000, [5000, 1], [794, None]),
        (10, [50], [1]),
        (paging.RESULT_PAGE, [20_000] * 3, [12_000, 12_000, None]),
        (None, [50_000] * 2, [50_000, 50_000]),
    ],
)
def test_a_page_takes_messages_until_it_is_full(size, lengths, shown):
    page = paging.Page(size)
    fitted = [page.fit(message("x" * length)) for length in lengths]
    assert [item and len(item.body) for item in fitted] == shown


@pytest.mark.parametrize("character", ["x", "漢", "\x1b"])
def test_a_cut_body_fits_and_counts_what_was_left_off(character):
    fitted = paging.Page(1000).fit(message(character * 5000, cut=7))
    assert 700 < paging.weight(fitted.body) < 1000
    assert len(fitted.body) + fitted.cut == 5007
