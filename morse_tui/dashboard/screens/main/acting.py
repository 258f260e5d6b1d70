"""The main screen's actions that steer agents or write to them."""

from contextlib import suppress
from typing import TypeVar

from textual import on
from textual.screen import ScreenResultCallbackType

from morse_core import names
from morse_core.errors import MorseError
from morse_core.types.mail import Message
from morse_core.types.overview import Question, Stall
from morse_tui.dashboard.actions import Target
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.composer.pane import Composer, ComposerInput
from morse_tui.dashboard.screens import picker
from morse_tui.dashboard.screens.agent_terminal import AgentScreen
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.screens.main.layout import MainLayout
from morse_tui.dashboard.screens.review.screen import ReviewScreen
from morse_tui.dashboard.state.reviews import Subject
from morse_tui.dashboard.state.snapshot import Need, identity
from morse_tui.dashboard.terminal.attaching import AgentTerminal
from morse_tui.dashboard.terminal.clipboard import copy_text
from morse_tui.dashboard.widgets.cells import inert_line

T = TypeVar("T")


class ActingScreen(MainLayout):
    _target = Target()
    """The target of the action that is running."""
    _writing_about: Need | None = None
    """The row of Needs you that the draft deals with."""

    @on(Composer.Done)
    def _go_to_the_next_need(self, event: Composer.Done) -> None:
        """Removes the row that was dealt with at once, so that the next key cannot reach it."""
        need, self._writing_about = self._writing_about, None
        if need and self.focused is self._composer.draft:
            self.set_focus(self._needs)
        questions = self.snapshot.overview.questions if self.snapshot else ()
        answered = [one for one in questions if event.sent and one.id == event.sent.thread_id]
        for one in filter(None, (need, *answered)):
            self._needs.dealt_with.add(identity(one))
            self.feed.hide_until_reread(one)

    @on(ComposerInput.Left)
    def _forget_the_need(self) -> None:
        if self._writing_about:
            self._needs.dealt_with.discard(identity(self._writing_about))
        self._writing_about = None

    # Steering.

    def action_review(self) -> None:
        target = self._target
        self._review(
            target.elsewhere, target.to_review[0], target.task_id if target.coder else None
        )

    def action_stop(self) -> None:
        self._steering.stop(self._target.running, self._target.elsewhere)
        self._go_on(self._target.need)

    def action_resume(self) -> None:
        self._steering.resume(self._target.resumable, self._target.elsewhere)
        self._go_on(self._target.need)

    def action_restart(self) -> None:
        (agent,), need = self._target.restartable, self._target.need

        def picked(way: str | None) -> None:
            if way:
                self.restarts.start(self.feed.room, agent, fresh=way == picker.AFRESH)
                self._go_on(need)

        if not self.restarts.is_possible:
            self.notify("Scripted agents cannot be restarted.", timeout=4)
        elif self.snapshot and self._is_in_this_repository(self.snapshot.overview.room, "restart"):
            self._open(picker.restart_picker(agent), picked)

    def action_retire(self) -> None:
        self._steering.retire(self._target.offline)
        self._go_on(self._target.need)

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
            self._needs.dealt_with.add(identity(need))
            self._steering.dismiss(need, self._target.elsewhere)

    def action_read_all(self) -> None:
        mail = self.snapshot.mail if self.snapshot else ()
        self._needs.dealt_with.update(map(identity, mail))
        self._steering.read_all()

    def action_move_task(self, move: str) -> None:
        self.action_enter(self._target.elsewhere)
        self._expect_to_deal_with(None if self._composer.draft.words else self._target.need)
        self._composer.suggest(f"/task {move} {self._target.task_id} ")

    # Writing.

    def action_add_task(self) -> None:
        self._composer.suggest("/task add ")

    def action_compose(self) -> None:
        self.set_focus(self._composer.draft)

    def action_reply(self) -> None:
        target = self._target
        self.action_enter(target.elsewhere)
        message = target.need.message if isinstance(target.need, Question) else target.message
        if message and message.kind != "system":
            person = self.feed.room.settings.operator
            self._write_about(target.need, drafts.reply_opening(message, person, target.owner))
        elif target.agents:
            self._write_about(target.need, f"@{','.join(agent.name for agent in target.agents)} ")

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

    def action_enter(self, room: str | None) -> None:
        if room and not (self.snapshot and room == self.snapshot.overview.room):
            self.enter(room)

    def _terminal(self) -> AgentTerminal:
        return AgentTerminal(self.feed.room, self._target.first_agent[0], self._target.elsewhere)

    def _review(self, room: str | None, agent: str, task_id: int | None = None) -> None:
        """Opens the review screen over the main screen or the board, if the work can be here."""
        if self.snapshot is None or self.app.screen not in (self, self._board):
            return
        room = room or self.snapshot.overview.room
        if not self._is_in_this_repository(room, "review"):
            return
        self.action_enter(room)
        subject = Subject(room, agent, task_id)
        self.app.push_screen(ReviewScreen(self.feed, self.landings, self._feedback, subject))

    def _is_in_this_repository(self, room: str, act: str) -> bool:
        """Returns whether the dashboard opened on this room. If not, it tells the person so."""
        if room != self._own_room:
            why = (
                f"That agent is in the room {room}. "
                f"To {act}, run `morse --room {room}` in that room's repository."
            )
            self.notify(inert_line(why), title="Not in this repository", timeout=8, markup=False)
        return room == self._own_room

    def _open(self, dialog: Dialog[T], then: ScreenResultCallbackType[T] | None = None) -> None:
        """Opens a dialog, unless an earlier key has already opened one."""
        if self.app.screen is self:
            self.app.push_screen(dialog, then)

    def _write_about(self, need: Need | None, opening: str | None) -> None:
        if opening:
            self._expect_to_deal_with(need)
            self._composer.address(opening)

    def _expect_to_deal_with(self, need: Need | None) -> None:
        self._writing_about = need
        if need:
            self._needs.dealt_with.add(identity(need))

    def _go_on(self, need: Need | None) -> None:
        """Leaves a stall whose agent was just steered. A question or mail still wants an answer."""
        if isinstance(need, Stall):
            self._needs.go_on_from(need)
