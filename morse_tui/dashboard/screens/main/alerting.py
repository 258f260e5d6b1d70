"""Tells the person of an alert: by the bell, a desktop notification, $MORSE_NOTIFY and a toast."""

import os

from rich.segment import Segment
from textual.screen import Screen

from morse_core.config.settings import Settings
from morse_core.service.alerts import Alert
from morse_tui import notifying
from morse_tui.dashboard.composer.pane import ComposerInput
from morse_tui.dashboard.events import TerminalCodes
from morse_tui.dashboard.widgets.cells import as_text, clip, inert_line

_TOAST_MARGIN = 6


def announce(screen: Screen[None], alert: Alert, here: str, settings: Settings) -> None:
    """Announces an alert. Its toast names the alert's room, unless that is the room `here`."""
    screen.app.bell()
    screen.post_message(TerminalCodes(notifying.terminal_codes(alert, os.environ)))
    screen.run_worker(_run_notify_command(screen, alert, settings))
    if not isinstance(screen.app.focused, ComposerInput):  # a toast would move the draft
        room = alert.items[0].room
        title = "Needs you" if room in ("", here) else f"Needs you in {room}"
        # Needs you has the rest, so the toast takes only one row from the screen.
        width = screen.size.width - len(title) - _TOAST_MARGIN
        text = clip([Segment(inert_line(alert.text))], width)
        screen.notify(as_text(text).plain, title=title, markup=False)


async def _run_notify_command(screen: Screen[None], alert: Alert, settings: Settings) -> None:
    if failure := await notifying.run_command(settings, alert):
        screen.notify(inert_line(failure), severity="error", markup=False)
