"""Lines of an exact width, with no widget."""

import pytest
from rich.segment import Segment

from morse_tui.dashboard.widgets.cells import clip, fit, spread, width_of


def text(line):
    return "".join(segment.text for segment in line)


@pytest.mark.parametrize(("width", "shown"), [(0, ""), (1, "…"), (4, "abc…"), (5, "abcde")])
def test_a_clipped_line_ends_in_an_ellipsis(width, shown):
    assert text(clip([Segment("ab"), Segment("cde")], width)) == shown


def test_wide_characters_fit_any_width_exactly():
    line = [Segment("日本語"), Segment("e\u0301")]
    for width in range(20):
        assert width_of(fit(line, width)) == width_of(spread(line, line, width)) == width


def test_the_left_side_gives_way_to_the_right():
    assert text(spread([Segment("a long name")], [Segment("3 new")], 12)) == "a lon… 3 new"
