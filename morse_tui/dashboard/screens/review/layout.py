"""Lays out the review screen's panes, loads the work into them, and keeps them in step."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Hashable

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container

from morse_core.errors import MorseError
from morse_core.text import count_of, storable
from morse_tui.dashboard.actions import REVIEW_ACTIONS
from morse_tui.dashboard.composer.pane import ComposerInput
from morse_tui.dashboard.events import CursorMoved
from morse_tui.dashboard.panes.footer import KeyFooter
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.screens.review.diff import DiffView
from morse_tui.dashboard.screens.review.files import COMMENT_MARK, FileList
from morse_tui.dashboard.screens.review.output import LandingOutput
from morse_tui.dashboard.screens.review.summary import ReviewFacts, ReviewHeader
from morse_tui.dashboard.state import reviews
from morse_tui.dashboard.state.comments import Feedback
from morse_tui.dashboard.state.feed import Feed
from morse_tui.dashboard.state.landings import LandingRun, Landings
from morse_tui.dashboard.state.reviews import Subject, Work
from morse_tui.dashboard.widgets.cells import inert_line

_MOST_FILE_ROWS_WHEN_NARROW = 4


class ReviewLayout(Dialog[None]):
    AUTO_FOCUS = "DiffView"

    def __init__(
        self,
        feed: Feed,
        landings: Landings,
        feedback: defaultdict[Hashable, Feedback],
        subject: Subject,
    ) -> None:
        """`feedback` outlives the screen, and holds what is unsent for each `Work.key`."""
        super().__init__()
        self._feed, self._landings, self._all_feedback = feed, landings, feedback
        self._subject = subject
        self.work: Work | None = None
        """The work on the screen, or `None` while it loads or if it could not."""
        self._went_on_at = -math.inf
        self._header, self._facts = ReviewHeader(), ReviewFacts()
        self._files, self._diff, self._output = FileList(), DiffView(), LandingOutput()
        self.editor, self._footer = ComposerInput(""), KeyFooter(REVIEW_ACTIONS)
        self._editor_box = Container(self.editor, id="editor")
        self._output.can_focus = self._output.display = self._editor_box.display = False
        self._output.border_subtitle = "O shows all"

    def compose(self) -> ComposeResult:
        yield from (self._header, self._facts)
        yield Container(self._files, self._diff, id="changes")
        yield from (self._output, self._editor_box, self._footer)

    def on_mount(self) -> None:
        self._landings.listeners.add(self._on_landing)
        self._open(self._subject)

    def on_unmount(self) -> None:
        self._landings.listeners.discard(self._on_landing)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # the review fills the screen, so no click should close it

    @on(events.Resize)
    def _fit(self) -> None:
        self._size_file_list()

    def on_file_list_chosen(self, event: FileList.Chosen) -> None:
        self._diff.go_to_file(event.number)
        self.set_focus(self._diff)

    @on(CursorMoved)
    def _keep_in_step(self) -> None:
        """Makes the diff follow the list of files if that has the focus, and else the reverse."""
        diff, listed = self._diff, self._files
        if not diff.rows:
            diff.border_title = diff.border_subtitle = None
            return
        if (number := diff.rows.file_at(diff.cursor)) != listed.cursor:
            if listed.has_focus:
                diff.go_to_file(number := listed.cursor)
            else:
                listed.action_step(number - listed.cursor)
        count = len(self._feedback.comments)
        comments = f"{COMMENT_MARK} {count_of(count, 'comment')} to send · " if count else ""
        diff.border_title = Text(inert_line(storable(listed.items[number].path)))
        diff.border_subtitle = f"{comments}file {number + 1:,} of {len(listed.items):,}"

    @property
    def _feedback(self) -> Feedback:
        return self._all_feedback[self.work.key] if self.work else Feedback()

    def _open(self, subject: Subject) -> None:
        self._subject = subject
        self._show(None)
        self.run_worker(self._load(subject), group="load", exclusive=True)

    async def _load(self, subject: Subject) -> None:
        try:
            self._show(await reviews.load(self._feed, subject))
        except (MorseError, OSError) as error:
            self._diff.show_text(f"This cannot be reviewed here. {error}")

    async def _go_on(self) -> None:
        """Shows the next work that awaits review, or closes the screen if there is none."""
        try:
            subject = await reviews.next_subject(self._feed)
        except MorseError:  # the main screen's status line tells why
            subject = None
        if self._editor_box.display or not self.is_attached:  # what is being typed must stay
            return
        if subject is None and self.is_active:
            self.finish()
            return
        self._subject = subject or self._subject
        self._show(None)
        await self._load(self._subject)
        self._went_on_at = time.monotonic()

    def _show(self, work: Work | None) -> None:
        self.work = self._header.work = self._facts.work = work
        patches = work.review.files if work else ()
        self._files.conflicts = set(work.review.conflicts or ()) if work else ()
        self._files.set_items(())
        self._files.set_items(patches)
        self._files.border_title = f"Files · {len(patches):,}" if patches else "Files"
        self._size_file_list()
        if work:
            self._diff.show(patches, self._feedback.comments)
        else:
            self._diff.show_text("Asking git…")
        self._show_comment_counts()
        self._show_output()
        self._header.redraw()
        self._facts.redraw()

    def _show_comment_counts(self) -> None:
        self._files.comments = Counter(place.path for place in self._feedback.comments)
        self._files.redraw()
        self._keep_in_step()

    def _size_file_list(self) -> None:
        rows = min(len(self._files.items), _MOST_FILE_ROWS_WHEN_NARROW)
        self._files.styles.height = rows if self.has_class("-narrow") else "100%"

    def _show_output(self) -> None:
        """Shows a landing's output while it runs, and afterwards if this work did not land."""
        run = self._landings.latest
        is_shown = run and (run.state == "running" or (run.state == "failed" and self._is_of(run)))
        self._output.display = bool(is_shown)
        if run and is_shown:
            self._output.show(run)

    def _is_of(self, run: LandingRun) -> bool:
        return self.work is not None and self.work.key == run.work.key

    def _on_landing(self, run: LandingRun) -> None:
        self._show_output()
        if run.state == "landed" and self._is_of(run):
            self.run_worker(self._go_on(), group="load", exclusive=True)
        elif run.state == "failed" and self._is_of(run):
            self.run_worker(self._show_task_again(), group="load", exclusive=True)

    async def _show_task_again(self) -> None:
        """Shows the task's state after a landing that may have sent it back. The diff stays."""
        if (work := self.work) and work.task:
            try:
                task = await self._feed.queries.task(work.task.id)
            except MorseError:  # the main screen's status line tells why
                return
            self.work = self._facts.work = work._replace(task=task)
            self._facts.redraw()
