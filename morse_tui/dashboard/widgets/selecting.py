"""Mouse selection for widgets that draw their own lines."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.segment import Segment
from textual.selection import Selection
from textual.strip import Strip

from morse_tui.dashboard.themes import ColorScheme


def selectable(
    strip: Strip, number: int, selection: Selection | None, colors: ColorScheme
) -> Strip:
    """Returns `strip` tagged as line `number` for the mouse, with its selected part highlighted."""
    span = selection.get_span(number) if selection else None
    if span:
        text = strip.text
        start = cell_len(text[: span[0]])
        end = strip.cell_length if span[1] < 0 else cell_len(text[: span[1]])
        marked = Strip(Segment.apply_style(strip.crop(start, end), post_style=colors.selected))
        strip = Strip.join([strip.crop(0, start), marked, strip.crop(end)])
    return strip.apply_offsets(0, number)


def selected_text(selection: Selection, lines: Iterable[tuple[int, str]]) -> str:
    spans = ((selection.get_span(number), text) for number, text in lines)
    return "\n".join(
        text[span[0] : None if span[1] < 0 else span[1]].rstrip() for span, text in spans if span
    )
