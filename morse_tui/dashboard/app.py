"""The application: it sets the themes and layout sizes, and routes the terminal's input."""

import math
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver

from morse_core.service.interfaces import Room
from morse_core.work.project import Project
from morse_tui.dashboard.composer.pane import ComposerInput
from morse_tui.dashboard.events import TerminalCodes, Upgrading
from morse_tui.dashboard.screens.main.screen import MainScreen
from morse_tui.dashboard.terminal.typeahead import Typeahead
from morse_tui.dashboard.themes import DARK, LIGHT, save_theme, saved_theme
from morse_tui.notifying import RESTORE_TITLE, SAVE_TITLE

if sys.platform != "win32":  # the driver needs termios
    from morse_tui.dashboard.terminal.driver import TerminalDriver

_WARNING_SECONDS = 10
_ACTIVITY_EVENTS = (
    events.Key,
    events.Paste,
    events.MouseDown,
    events.MouseScrollUp,
    events.MouseScrollDown,
    events.AppBlur,
)


class Dashboard(App[None]):
    """Shows a room in the terminal, and closes the room on exit."""

    TITLE = "morse"
    ENABLE_COMMAND_PALETTE = False
    CSS_PATH = "dashboard.tcss"

    main_screen: MainScreen

    def __init__(
        self,
        room: Room,
        greeting: str = "",
        folder: Path | None = None,
        *,
        morse: list[str] | None = None,
    ) -> None:
        """`folder` is in the room's repository. By default it is the current folder.

        `morse` is the command that restarts an agent. The demo's scripted agents have none.
        """
        super().__init__()
        self._greeting, self._quit_warned_at = greeting, -math.inf
        self._typeahead = Typeahead(self, self._deliver)
        self._project, self._home = Project(room, folder), room.settings.home
        self._morse = morse
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide"), (170, "-vast")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
        self.animation_level = "none"
        for colors in (DARK, LIGHT):
            self.register_theme(colors.theme)
        self.theme = saved_theme(self._home)

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        return TerminalDriver

    def get_default_screen(self) -> MainScreen:
        self.main_screen = MainScreen(self._project, self._morse)
        return self.main_screen

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            await self._typeahead.take(event)
        else:
            await self._deliver(event)

    async def _deliver(self, event: events.Event) -> None:
        is_ctrl_z = isinstance(event, events.Key) and event.key == "ctrl+z"
        # In the composer, Ctrl+Z means undo.
        if is_ctrl_z and not isinstance(self.focused, ComposerInput):
            await self._suspend_job()
            return
        if isinstance(event, _ACTIVITY_EVENTS) and self.screen_stack:
            self.main_screen.note_activity()
        await super().on_event(event)

    async def _suspend_job(self) -> None:
        """Suspends the whole process group, as Ctrl+Z does in a shell.

        Textual's own action stops only this process, which hangs a terminal under `make`.
        """
        if sys.platform == "win32" or not (self._driver and self._driver.can_suspend):
            return
        if self.main_screen.is_sending:
            self.notify("A message is being sent. Try again when it has gone.")
            return
        async with self.main_screen.feed.between_writes():  # a stopped writer would hold the lock
            with self.suspend():
                # Textual's handler would stop the process even where no shell could resume it.
                handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                os.killpg(0, signal.SIGTSTP)
                signal.signal(signal.SIGTSTP, handler)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        """Shows a toast with its title on the same row, since each row is taken from the screen."""
        super().notify(f"{title}: {message}" if title else message, **options)

    def show_upgrade(self, done: int, total: int) -> None:
        """Shows the progress of a store's upgrade. It is safe to call from the store's thread."""
        self.main_screen.post_message(Upgrading(done, total))

    def on_terminal_codes(self, event: TerminalCodes) -> None:
        self.write_codes(event.codes)

    def write_codes(self, codes: str) -> None:
        """Writes escape codes through Textual's driver, so that they never split a frame."""
        if self._driver:
            self._driver.write(codes)

    def on_unmount(self) -> None:
        self.write_codes(RESTORE_TITLE)

    def on_mount(self) -> None:
        self.write_codes(SAVE_TITLE)
        if self._greeting:
            self.notify(self._greeting, timeout=8, markup=False)

    async def action_quit(self) -> None:
        losses = self._lost_by_quitting()
        if losses and time.monotonic() - self._quit_warned_at > _WARNING_SECONDS:
            self._quit_warned_at = time.monotonic()
            for title, text in losses.items():
                self.notify(text, title=title, timeout=_WARNING_SECONDS)
        else:
            self.exit()

    def _lost_by_quitting(self) -> dict[str, str]:
        """Returns a warning, by its title, for each thing that quitting would end."""
        main, losses = self.main_screen, {}
        if main.unsent:
            losses["Your draft is not sent"] = "Quit again to throw it away."
        if main.has_unsent_comments:
            losses["Your comments are not sent"] = "Quit again to throw them away."
        if main.landings.running:
            losses["A landing is running"] = "Quit again to stop it. No work is lost."
        if restarting := ", ".join(sorted(main.restarts.running)):
            losses[f"Restarting {restarting}"] = "Quit again to stop. `morse up` starts it later."
        return losses

    def action_toggle_dark(self) -> None:
        dark = not self.current_theme.dark
        self.theme = (DARK if dark else LIGHT).theme.name
        save_theme(self._home, dark=dark)
        self.main_screen.log_pane.redraw()
