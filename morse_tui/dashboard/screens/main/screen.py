"""The main screen: a method for each row of `actions.ACTIONS`. `layout` holds its panes."""

from contextlib import suppress
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.screen import ScreenResultCallbackType

from morse_core import names
from morse_core.errors import MorseError
from morse_core.types.log import Filter
from morse_core.types.mail import Message
from morse_core.types.overview import Question
from morse_tui.dashboard.actions import ACTIONS, BY_COMMAND, Target
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.events import Destination, GoTo
from morse_tui.dashboard.screens import palette, picker
from morse_tui.dashboard.screens.agent_terminal import AgentScreen
from morse_tui.dashboard.screens.board.screen import BoardScreen
from morse_tui.dashboard.screens.counters import CountersScreen
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.screens.digest import DigestScreen
from morse_tui.dashboard.screens.help import HelpScreen
from morse_tui.dashboard.screens.main.layout import MainLayout
from morse_tui.dashboard.screens.review.output import OutputScreen
from morse_tui.dashboard.screens.review.screen import ReviewScreen
from morse_tui.dashboard.screens.thread.screen import ThreadScreen
from morse_tui.dashboard.state.reviews import Subject
from morse_tui.dashboard.terminal.attaching import AgentTerminal
from morse_tui.dashboard.terminal.clipboard import copy_text
from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import inert_line

T = TypeVar("T")


class MainScreen(MainLayout):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.key, f"perform({a.command!r})", a.title, priority=a.moves_focus) for a in ACTIONS
    ]

    _target = Target()
    """The target of the action that is running."""

    async def action_perform(self, command: str) -> None:
        action, target = BY_COMMAND[command], self.target()
        if action.is_offered(target):
            await self._run(command, target)
        elif action.otherwise:
            self.notify(action.otherwise, timeout=4, markup=False)

    def on_go_to(self, event: GoTo) -> None:
        self._go_to(event.destination)

    # Steering.

    def action_review(self) -> None:
        target = self._target
        self._review(
            target.elsewhere, target.to_review[0], target.task_id if target.coder else None
        )

    def action_stop(self) -> None:
        self._steering.stop(self._target.running, self._target.elsewhere)

    def action_resume(self) -> None:
        self._steering.resume(self._target.stopped)

    def action_retire(self) -> None:
        self._steering.retire(self._target.offline)

    def action_view(self) -> None:
        self._open(AgentScreen(self._terminal()))

    def action_attach(self) -> None:
        self._terminal().attach(self)

    def action_stop_all(self) -> None:
        self._composer.suggest(f"/stop {names.EVERYONE} ")

    def action_cut_in(self) -> None:
        self.action_enter(self._target.elsewhere)
        to = ",".join(agent.name for agent in self._target.agents)
        if to:
            self._composer.address(f"/now {to} ")
        else:
            self._composer.suggest("/now ")

    def action_dismiss_need(self) -> None:
        if need := self._target.need:
            self._steering.dismiss(need, self._target.elsewhere)

    def action_read_all(self) -> None:
        self._steering.read_all()

    def action_move_task(self, move: str) -> None:
        self.action_enter(self._target.elsewhere)
        self._composer.suggest(f"/task {move} {self._target.task_id} ")

    # Writing.

    def action_add_task(self) -> None:
        self._composer.suggest("/task add ")

    def action_compose(self) -> None:
        self.set_focus(self._composer.draft)

    def action_reply(self) -> None:
        target = self._target
        self.action_enter(target.elsewhere)
        self._reply_to(target.need.message if isinstance(target.need, Question) else target.message)

    def action_mute(self) -> None:
        message, agent = self._target.message, self._roster.current
        if self.focused is self._roster and agent:
            self._composer.suggest("/mute ", f" for {agent.name} {drafts.MUTE_MINUTES}")
        elif message and len(message.to) == 1 and message.to != (names.EVERYONE,):
            opening = f"/mute {message.sender} for {message.to[0]} {drafts.MUTE_MINUTES}"
            self._composer.suggest(opening)
        else:
            self._composer.suggest(f"/mute {message.sender} for " if message else "/mute ")

    def action_copy(self) -> None:
        async def copy(text: str | None, message: Message | None) -> None:
            if not text and message:
                with suppress(MorseError):  # the status line tells why
                    text = (await self.feed.queries.message(message.id)).body
            if text:
                copy_text(self.app, text)

        self.run_worker(copy(self.get_selected_text(), self._target.message))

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

    def action_enter(self, room: str | None) -> None:
        if room and not (self.snapshot and room == self.snapshot.overview.room):
            self.enter(room)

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

    def _terminal(self) -> AgentTerminal:
        return AgentTerminal(self.feed.room, self._target.first_agent[0], self._target.elsewhere)

    def _go_to(self, destination: Destination | None) -> None:
        if destination is None:
            return
        if destination.review_of:
            self._review(destination.room, destination.review_of)
            return
        self.action_enter(destination.room)
        if thread_id := destination.thread_id:
            self._open(ThreadScreen(thread_id, destination.message_id, self.feed), self._reply_to)
        else:
            self.filter_log(destination.chosen)

    def _review(self, room: str | None, agent: str, task_id: int | None = None) -> None:
        """Opens the review screen over the main screen or the board, if the work can be here."""
        if self.snapshot is None or self.app.screen not in (self, self._board):
            return
        if (room := room or self.snapshot.overview.room) != self._own_room:
            why = (
                f"{agent}'s work is in the room {room}. "
                f"To review it, run `morse --room {room}` in that room's repository."
            )
            self.notify(inert_line(why), title="Not in this repository", timeout=8, markup=False)
            return
        self.action_enter(room)
        subject = Subject(room, agent, task_id)
        self.app.push_screen(ReviewScreen(self.feed, self.landings, self._feedback, subject))

    def _open(self, dialog: Dialog[T], then: ScreenResultCallbackType[T] | None = None) -> None:
        """Opens a dialog, unless an earlier key has already opened one."""
        if self.app.screen is self:
            self.app.push_screen(dialog, then)

    def _reply_to(self, message: Message | None) -> None:
        if message and message.kind != "system":
            self._composer.address(drafts.reply_opening(message, self.feed.room.settings.operator))
