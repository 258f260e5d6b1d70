"""The application: its themes, and the command palette."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from morse_core.mailbox import Mailbox
from morse_core.view import Filter
from morse_tui.dashboard import preferences
from morse_tui.dashboard.ink import DARK, LIGHT
from morse_tui.dashboard.room import RoomScreen

_ALWAYS = (
    ("Compose", "Write to an agent, a skill or everyone", "compose"),
    ("Search", "Find messages by their words", "search"),
    ("Filter by kind", "Show only asks, replies or another kind", "only_kind"),
    ("Needs you", "Questions, mail and stalls", "focus_pane('NeedsYou')"),
    ("Counters", "What was kept quiet, and why", "counters"),
    ("Mute", "Keep a sender's or a thread's chatter from an agent", "mute"),
    ("Rooms", "Go to another room", "rooms"),
    ("Theme", "Switch between dark and light", "app.toggle_dark"),
    ("Help", "The keys, and what the marks mean", "help"),
    ("Quit", "Close the dashboard", "app.quit"),
)
_WITH_A_MESSAGE = (
    ("Reply", "Answer the chosen message", "reply"),
    ("Filter by thread", "Show only the chosen message's thread", "only_thread"),
    ("Copy", "Copy the selection, or the chosen message", "copy"),
)
_WITH_A_FILTER = (
    ("Show in context", "Clear the filters, and stay on the chosen message", "context"),
    ("Show all", "Clear the filters, and follow the log", "widen"),
)


class Dashboard(App[None]):
    """Takes `mailbox` over, and closes it on the way out."""

    TITLE = "morse"
    CSS_PATH = "dashboard.tcss"

    room: RoomScreen

    def __init__(self, mailbox: Mailbox, greeting: str = "") -> None:
        super().__init__()
        self._greeting = greeting
        self._mailbox, self._home = mailbox, mailbox.settings.home
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide"), (170, "-vast")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
        self.animation_level = "none"
        for ink in (DARK, LIGHT):
            self.register_theme(ink.theme)
        self.theme = preferences.theme(self._home)

    def get_default_screen(self) -> RoomScreen:
        self.room = RoomScreen(self._mailbox)
        return self.room

    def on_mount(self) -> None:
        if self._greeting:
            self.notify(self._greeting, timeout=8, markup=False)

    def action_toggle_dark(self) -> None:
        dark = not self.current_theme.dark
        self.theme = (DARK if dark else LIGHT).theme.name
        preferences.remember_theme(self._home, dark=dark)
        self.room.log_pane.redraw()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Only what applies now."""
        room, log = self.room, self.room.log_pane
        if screen is not room:
            yield SystemCommand("Quit", "Close the dashboard", self.exit)
            return
        for title, purpose, action in (
            *(_WITH_A_FILTER if log.filter != Filter() else ()),
            *(_WITH_A_MESSAGE if log.chosen else ()),
            *_ALWAYS,
        ):
            yield SystemCommand(title, purpose, partial(room.run_action, action))
        # A name has only letters, digits, dots and dashes, so none can be read as markup.
        for agent in room.survey.overview.agents if room.survey else ():
            show = partial(room.narrow, Filter(agent=agent.name))
            yield SystemCommand(f"Agent {agent.name}", "Its profile and mail", show, discover=False)
        for other in room.survey.rooms if room.survey else ():
            enter = partial(room.call_later, room.enter, other.name)
            yield SystemCommand(f"Room {other.name}", "Go there", enter, discover=False)
