"""The main screen: it binds `actions.ACTIONS`, and has the actions that find things or go to them.

`acting` has the other actions, and `layout` holds the panes.
"""

from functools import partial
from typing import ClassVar

from textual import events, on
from textual.binding import Binding, BindingType

from morse_core import names
from morse_core.types.log import Filter
from morse_tui.dashboard.actions import ACTIONS, BY_COMMAND, Target
from morse_tui.dashboard.events import Destination, GoTo
from morse_tui.dashboard.screens import palette, picker
from morse_tui.dashboard.screens.board.screen import BoardScreen
from morse_tui.dashboard.screens.counters import CountersScreen
from morse_tui.dashboard.screens.digest import DigestScreen
from morse_tui.dashboard.screens.help import HelpScreen
from morse_tui.dashboard.screens.main.acting import ActingScreen
from morse_tui.dashboard.screens.review.output import OutputScreen
from morse_tui.dashboard.screens.thread.screen import ThreadScreen
from morse_tui.dashboard.terminal.resizing import ignore_if_stale
from morse_tui.dashboard.widgets import marks


class MainScreen(ActingScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.key, f"perform({a.command!r})", a.title, priority=a.moves_focus) for a in ACTIONS
    ]

    async def action_perform(self, command: str) -> None:
        action, target = BY_COMMAND[command], self.target()
        if action.acts_on_a_row and self.focused is self._needs and self._needs.has_just_moved:
            self.notify("The rows have just changed. Look again first.", timeout=4)
            if command == "reply":  # the answer that follows must not be taken for shortcuts
                self._composer.address("/reply ")
        elif action.is_offered(target):
            await self._run(command, target)
        elif action.otherwise:
            self.notify(action.otherwise, timeout=4, markup=False)

    @on(events.Resize)
    def _check_size(self, event: events.Resize) -> None:
        ignore_if_stale(self, event)

    def on_go_to(self, event: GoTo) -> None:
        self._go_to(event.destination)

    # Finding.

    def action_left_off(self) -> None:
        self._filter(Filter(), around=self.bookmark.line.message_id + 1)
        self.set_focus(self.log_pane)

    def action_board(self) -> None:
        board = BoardScreen(self.feed, self._board_draft, self._connect_board, self._run)
        self._open(board, self._disconnect_board)

    def action_digest(self) -> None:
        left_at = self.bookmark.line.at
        away = max(0.0, self.feed.now - left_at) if left_at else None
        self._open(DigestScreen(self.feed.queries, away), self._go_to)

    def action_search(self) -> None:
        with self._search.prevent(self._search.Changed):
            self._search.value = self.log_pane.filter.query or ""
        self._search.display = True
        self.set_focus(self._search)

    def action_only_agent(self, name: str) -> None:
        self.filter_log(Filter(agent=name))

    def action_only_thread(self) -> None:
        if message := self._target.message:
            self.filter_log(Filter(thread=names.thread_number(message.thread_id)))

    def action_only_kind(self) -> None:
        def picked(name: str | None) -> None:
            kind = next((kind for kind in marks.KIND_MARKS if kind == name), None)
            self.filter_log(self.log_pane.filter._replace(kind=kind) if name else None)

        self._open(picker.kind_picker(self.log_pane.filter.kind), picked)

    def action_context(self) -> None:
        if message := self._target.message:
            self._filter(Filter(), around=message.id)
            self.set_focus(self.log_pane)

    # Going elsewhere.

    def action_focus_pane(self, name: str) -> None:
        self.set_focus(pane := self.query_one(name))
        if pane is self._needs:
            self._needs.action_edge(-1)  # the first row is the most urgent

    def action_landing_output(self) -> None:
        if self.landings.latest and self.app.screen in (self, self._board):
            self.app.push_screen(OutputScreen(self.landings))

    def action_counters(self) -> None:
        if self.snapshot:
            self._open(CountersScreen(self.snapshot.overview), self.filter_log)

    def action_rooms(self) -> None:
        if self.snapshot:
            self._open(picker.room_picker(self.snapshot), self.action_enter)

    def action_palette(self) -> None:
        async def picked(command: palette.Command | None) -> None:
            if command:
                await self._run(command.action, command.target)

        self._open(palette.Palette(palette.commands(self.snapshot, self._target)), picked)

    def action_help(self) -> None:
        self._open(HelpScreen())

    async def _run(self, command: str, target: Target) -> None:
        self._target = target
        await self.run_action(command)

    def _go_to(self, destination: Destination | None) -> None:
        if destination is None:
            return
        if destination.review_of:
            self._review(destination.room, destination.review_of)
            return
        need = self._needs.current if self.focused is self._needs else None
        self.action_enter(destination.room)
        if thread_id := destination.thread_id:
            thread = ThreadScreen(thread_id, destination.message_id, self.feed)
            self._open(thread, partial(self._write_about, need))
        else:
            self.filter_log(destination.chosen)
