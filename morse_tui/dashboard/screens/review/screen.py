"""The review screen: a method for each row of `actions.REVIEW_ACTIONS`. `layout` has its panes."""

import time
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.binding import Binding, BindingType

from morse_core.errors import MorseError
from morse_core.text import count_of
from morse_core.work import commands
from morse_tui.dashboard.actions import REVIEW_ACTIONS
from morse_tui.dashboard.composer.pane import ComposerInput
from morse_tui.dashboard.screens.confirmation import Confirmation
from morse_tui.dashboard.screens.help import HelpScreen
from morse_tui.dashboard.screens.review.diff import DiffView
from morse_tui.dashboard.screens.review.layout import ReviewLayout
from morse_tui.dashboard.screens.review.output import OutputScreen
from morse_tui.dashboard.screens.thread.screen import ThreadScreen
from morse_tui.dashboard.state import reviews
from morse_tui.dashboard.state.comments import Place
from morse_tui.dashboard.state.reviews import Work
from morse_tui.dashboard.widgets.cells import inert_line
from morse_tui.formatting import how_to_get_back

LOOKING_SECONDS = 1.0
"""How long the next work is on the screen before it can land, so a repeated key lands nothing."""
_DISCARDED_TOAST_SECONDS = 20


class ReviewScreen(ReviewLayout):
    # All have priority, as the diff's do, so that keys that arrive together act in order.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(a.key, f"perform({a.command!r})", a.title, priority=True)
        for a in REVIEW_ACTIONS
        if a.command != "dismiss"
    ]

    _commenting_on: Place | None = None
    """What the editor's text is about, or `None` if it is the remark on all of the work."""

    @property
    def unsent(self) -> str:
        return self.editor.text.strip() if self._editor_box.display else ""

    async def action_perform(self, command: str) -> None:
        # A click can take the focus from the editor, whose text must not be left behind.
        if self._editor_box.display:
            self.set_focus(self.editor)
        elif self.is_active:
            await self.run_action(command)

    async def action_dismiss(self, result: None = None) -> None:
        if self._editor_box.display:
            self.set_focus(self.editor)
        else:
            self.finish()

    # Reading.

    def action_file(self, by: int) -> None:
        self.set_focus(self._diff)
        self._diff.go_to_file(self._diff.rows.file_at(self._diff.cursor) + by)

    def action_hunk(self, by: int) -> None:
        self.set_focus(self._diff)
        self._diff.go_to_hunk(by)

    def action_reload(self) -> None:
        self._open(self._subject)

    def action_everything(self) -> None:
        self._open(self._subject._replace(is_everything=not self._subject.is_everything))

    def action_thread(self) -> None:
        if self.work and self.work.task:
            thread = ThreadScreen(self.work.task.thread_id, None, self._feed, can_reply=False)
            self.app.push_screen(thread)

    def action_landing_output(self) -> None:
        if self._landings.latest:
            self.app.push_screen(OutputScreen(self._landings))

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(is_reviewing=True))

    # Commenting, and sending back.

    @on(DiffView.Chosen)
    def action_comment(self) -> None:
        if self._editor_box.display:
            self.set_focus(self.editor)
        elif place := self._diff.place:
            self._commenting_on = place
            text = self._feedback.comments.get(place, "")
            hint = "With no text, the comment is deleted." if text else "What should change?"
            self._edit(f"Comment on {place.label}", text, hint, "enter saves")

    def action_send_back(self) -> None:
        if (work := self.work) is None:
            return
        self._commenting_on, agent, count = None, work.review.agent, len(self._feedback.comments)
        task_id = work.task_to_reopen
        title = f"Send task {task_id} back to {agent}" if task_id else f"Write to {agent}"
        title += f", with {count_of(count, 'comment')}" if count else ""
        hint = "A general remark, if you have one." if count else "What should change?"
        self._edit(title, self._feedback.remark, hint, "enter sends")

    def on_composer_input_submitted(self) -> None:
        feedback = self._feedback
        if self._commenting_on:
            feedback.comment(self._commenting_on, self.editor.text)
            self._close_editor()
            return
        feedback.remark = self.editor.text
        if self.work and feedback:
            self.run_worker(self._send_back(self.work))
        else:
            self.editor.read_only = False
            self._say("Say what should change, or comment on a line with c.")

    @on(ComposerInput.Left)
    def _leave_editor(self) -> None:
        if not self.editor.read_only:
            if self._commenting_on is None:
                self._feedback.remark = self.editor.text
            self._close_editor()

    async def _send_back(self, work: Work) -> None:
        try:
            outcome = await reviews.send_back(self._feed, work, self._feedback)
        except MorseError as error:
            self.editor.read_only = False
            self._complain("Not sent", error)
            return
        self._close_editor()
        self._say(outcome)
        if work.task_to_reopen:
            self._show(None)  # so that no key acts on the work that has gone back
            self.run_worker(self._go_on(), group="load", exclusive=True)

    def _edit(self, title: str, text: str, hint: str, enter: str) -> None:
        box = self._editor_box
        box.border_title = Text(inert_line(title))
        box.border_subtitle = f"{enter} · ctrl+j new line · esc back"
        box.display, self._footer.display = True, False
        self.editor.placeholder = hint
        self.editor.load_text(text)
        self.editor.move_cursor(self.editor.document.end)
        self.set_focus(self.editor)

    def _close_editor(self) -> None:
        self.set_focus(self._diff)
        self.editor.read_only, self._editor_box.display, self._footer.display = False, False, True
        self._diff.lay_out()
        self._show_comment_counts()

    # Landing, and discarding.

    def action_land(self) -> None:
        if (work := self.work) is None:
            return
        if run := self._landings.running:
            self._say(f"{run.title} is under way. Wait for its end.")
        elif why := work.why_it_cannot_land:
            self._say(why)
        elif time.monotonic() - self._went_on_at < LOOKING_SECONDS:
            self._went_on_at = time.monotonic()
            self._say(f"This is other work: {work.label}. Look at it first.")
        elif self._feedback:
            details = "What you have written about it is not sent, and goes if it lands."
            self._confirm(f"Land {work.label}?", details, lambda: self._land(work))
        else:
            self._land(work)

    def action_discard(self) -> None:
        if work := self.work:
            agent = work.review.agent
            details = (
                f"All of {agent}'s work that has not landed goes, committed or not, and its "
                f"worktree starts again from {work.review.base}. A copy is kept in git."
            )
            self._confirm(
                f"Discard {agent}'s work?",
                details,
                lambda: self._feed.start_write(self._discard(work)),
            )

    def _land(self, work: Work, agreed: commands.UnapprovedError | None = None) -> None:
        """Starts the landing, once the person has agreed to the `setup` and `check` it will run."""
        project = self._feed.project
        try:
            if agreed:
                commands.approve(agreed.root, agreed.current, project.room.settings)
            approved = commands.read_approved(project.repository().root, project.room.settings)
        except commands.UnapprovedError as error:
            change, listed = error, "\n".join(f"  {one}" for one in error.differences)
            details = (
                f"Since you last agreed to the fleet file:\n\n{listed}\n\n"
                "These commands run the agents' code, with your files and no sandbox."
            )
            self._confirm("Land with that?", details, lambda: self._land(work, change))
        except (MorseError, OSError) as error:
            self._complain("Not landed", error)
        else:
            feedback = self._all_feedback[work.key]
            self._landings.start(project, work, feedback, has_check=bool(approved.check))

    async def _discard(self, work: Work) -> None:
        app = self.app
        try:
            done = await self._feed.member.discard(work.review.agent)
        except (MorseError, OSError) as error:
            app.notify(
                inert_line(str(error)), title="Not discarded", severity="error", markup=False
            )
            return
        self._all_feedback[work.key].clear()
        app.notify(
            how_to_get_back(done),
            title=f"Discarded {done.agent}'s work",
            timeout=_DISCARDED_TOAST_SECONDS,
            markup=False,
        )
        if self.is_attached and app.is_running:
            self.run_worker(self._go_on(), group="load", exclusive=True)

    def _confirm(self, question: str, details: str, then: Callable[[], None]) -> None:
        self.app.push_screen(Confirmation(question, details), lambda yes: then() if yes else None)

    def _say(self, text: str) -> None:
        self.notify(inert_line(text), timeout=4, markup=False)

    def _complain(self, title: str, error: Exception) -> None:
        self.notify(inert_line(str(error)), title=title, severity="error", markup=False)
