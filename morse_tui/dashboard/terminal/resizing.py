"""Keeps a screen from laying itself out for a size that the terminal no longer has."""

from textual import events
from textual.dom import DOMNode


def ignore_if_stale(screen: DOMNode, event: events.Resize) -> None:
    """Stops Textual from acting on a screen's resize, if a later one has overtaken it.

    Each layout at a new size posts another resize, so two sizes in a screen's queue would take
    turns for ever. A terminal that reports 0x0 always causes that, as Textual guesses its size
    twice: 80x25 and then 80x24.
    """
    if event.size != screen.app.size:
        event.prevent_default()
