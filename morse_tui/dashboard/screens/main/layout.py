"""Lays out the main screen's panes, keeps them up to date, and passes messages between them."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import Input

from morse_core.service.alerts import Alert
from morse_core.service.interfaces import Queries
from morse_core.types.log import Filter
from morse_core.types.overview import Overview
from morse_core.work.project import Project
from morse_tui import notifying
from morse_tui.dashboard.actions import Target
from morse_tui.dashboard.composer.pane import Composer, ComposerFooter, ComposerInput
from morse_tui.dashboard.events import CursorMoved, FilterLog, TerminalCodes, Upgrading
from morse_tui.dashboard.panes.counters import CountersPane, in_one_line
from morse_tui.dashboard.panes.footer import KeyFooter
from morse_tui.dashboard.panes.header import RoomHeader
from morse_tui.dashboard.panes.log.filter_bar import FilterBanner, SearchBox
from morse_tui.dashboard.panes.log.pane import LogPane
from morse_tui.dashboard.panes.needs import NeedsYou
from morse_tui.dashboard.panes.roster import Roster
from morse_tui.dashboard.panes.status_line import StatusLine
from morse_tui.dashboard.screens.board.screen import BoardScreen
from morse_tui.dashboard.screens.counters import CountersScreen
from morse_tui.dashboard.screens.main import alerting, targets
from morse_tui.dashboard.screens.review.screen import ReviewScreen
from morse_tui.dashboard.screens.thread.screen import ThreadScreen
from morse_tui.dashboard.state.bookmark import Bookmark
from morse_tui.dashboard.state.comments import Feedback
from morse_tui.dashboard.state.feed import NO_REPOSITORY, Feed
from morse_tui.dashboard.state.landings import LandingRun, Landings
from morse_tui.dashboard.state.restarts import Restarts
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.state.steering import Steering

_CAPTION_MARGIN = 8


class MainLayout(Screen[None]):
    AUTO_FOCUS = "LogPane"

    snapshot: Snapshot | None
    _has_just_opened: bool
    """Whether the room's opening still has to be noted as activity, once the log is drawn."""

    def __init__(self, project: Project, morse: list[str] | None) -> None:
        super().__init__()
        self._connect(project)
        self._folder, self._own_room = project.folder, ""
        """The folder, and the room that the dashboard opened on: only that room's work is there."""
        self.landings, self.restarts = Landings(self), Restarts(self, morse)
        self._feedback: defaultdict[Hashable, Feedback] = defaultdict(Feedback)
        self.log_pane, self._banner, self._search = LogPane(), FilterBanner(), SearchBox()
        self._log_box = Vertical(self._search, self._banner, self.log_pane, id="log")
        self._log_box.border_title = "Log"
        self._header, self._status = RoomHeader(), StatusLine(id="status-line", markup=False)
        self._needs, self._roster, self._counters = NeedsYou(), Roster(), CountersPane()
        self._hints, self._footer = ComposerFooter(), KeyFooter()
        self._composer = Composer(self._hints)
        self._title_code = ""
        self._error: str | None = None
        self._board: BoardScreen | None = None
        """The board, or `None` while it is closed."""
        self._board_draft = ""
        self._closing_feeds: dict[Feed, asyncio.Task[None]] = {}

    @property
    def unsent(self) -> str:
        on_board = self._board.draft.words if self._board else self._board_draft
        return self._composer.draft.words or on_board

    @property
    def has_unsent_comments(self) -> bool:
        return any(self._feedback.values()) or any(review.unsent for review in self._reviews)

    @property
    def is_sending(self) -> bool:
        fields = [self._composer.draft, *(review.editor for review in self._reviews)]
        return any(f.read_only for f in fields) or bool(self._board and self._board.draft.read_only)

    @property
    def _reviews(self) -> list[ReviewScreen]:
        return [screen for screen in self.app.screen_stack if isinstance(screen, ReviewScreen)]

    def compose(self) -> ComposeResult:
        yield from (self._header, self._status, self._roster)
        with Container(id="panes"):
            yield self._log_box
            with Container(id="side"):
                yield from (self._needs, self._counters)
        yield from (self._composer, self._hints, self._footer)

    def on_mount(self) -> None:
        self.run_worker(self.feed.run())
        self.landings.listeners.add(self._show_landing)
        # The title may have changed, or been replaced, while another program had the terminal.
        self.app.app_resume_signal.subscribe(
            self, lambda _: self.post_message(TerminalCodes(self._title_code))
        )

    async def on_unmount(self) -> None:
        await self.landings.stop()
        await asyncio.gather(*(feed.close() for feed in (self.feed, *self._closing_feeds)))

    def enter(self, room: str) -> None:
        """Switches to another room, and keeps the draft."""
        left = self.feed
        self._closing_feeds[left] = closing = left.close_when_written()
        closing.add_done_callback(lambda _: self._closing_feeds.pop(left))
        folder = self._folder if room == self._own_room else NO_REPOSITORY
        self._connect(Project(left.room.other(room), folder))
        self.show_error(None)
        self._composer.forget_sent()
        self._filter(Filter())
        self.set_focus(self.log_pane)
        self.run_worker(self.feed.run())

    def note_activity(self) -> None:
        """Records that the person is present, and so has seen the messages on the screen."""
        if self.bookmark.note_activity(self.log_pane.last_shown, self.feed.now):
            self.feed.mark_left_off(self.bookmark.seen.message_id)

    def target(self) -> Target:
        """Returns what an action would act on now, which depends on the pane that has the focus."""
        if (snapshot := self.snapshot) is None:
            return Target(self.log_pane.chosen if self.focused is self.log_pane else None)
        target = Target(
            has_mail=bool(snapshot.mail),
            has_left_off=bool(self.bookmark.line.at),
            has_landing=self.landings.latest is not None,
        )
        if self.focused is self._needs:
            need = self._needs.current
            return targets.on_need(target, need, snapshot) if need else target
        on_roster = self._roster.current if self.focused is self._roster else None
        name = on_roster.name if on_roster else self.log_pane.filter.agent
        if self.focused is self.log_pane:
            target = target.on_task(self.log_pane.chosen_task)
        message = None if on_roster else self.log_pane.chosen
        return target._replace(message=message, agents=targets.agents_named(snapshot, name))

    # What the feed calls.

    async def catch_up(self, queries: Queries) -> None:
        if not self.app.is_running:  # on exit, the panes are removed before the feed stops
            return
        is_opening = not self.bookmark.is_loaded
        # Both run at once, to save round trips. Both end before a failure is raised, so that
        # neither overlaps the next `catch_up`.
        both = (self._catch_up_bookmark(queries), self.log_pane.catch_up(queries))
        for failure in await asyncio.gather(*both, return_exceptions=True):
            if failure:
                raise failure
        self._has_just_opened |= is_opening
        await self._composer.catch_up(queries)
        if agent := self._banner.chosen.agent:
            self._banner.mutes = await queries.mutes(agent)
            self._banner.redraw()
        await self._catch_up_dialogs(queries)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot, overview = snapshot, snapshot.overview
        self._own_room = self._own_room or overview.room
        if not self.app.is_running:
            return
        if self._has_just_opened:
            self._has_just_opened = False
            self.note_activity()
        self._header.show(snapshot)
        self._needs.show(snapshot)
        self._roster.show(overview)
        self._counters.show(overview.counters)
        self._show_log_caption()
        self._composer.draft.agents, self._banner.overview = overview.agents, overview
        self._banner.redraw()
        self._show_keys()
        if isinstance(self.app.screen, CountersScreen) and self.app.screen.is_mounted:
            self.app.screen.show(overview)
        if self._board:
            self._board.show(snapshot)
        if (code := notifying.title_code(overview.room, snapshot.total)) != self._title_code:
            self._title_code = code
            self.post_message(TerminalCodes(code))

    def show_error(self, error: str | None) -> None:
        self._error = error
        if self.app.is_running:
            if self._board:
                self._board.show_error(error)
            self._status.show_error(error)
            self._header.show_error(has_error=error is not None)

    def alert(self, alert: Alert, overview: Overview) -> None:
        expected = self.restarts.stalls_caused(overview, self._own_room)
        if items := [item for item in alert.items if item.text not in expected]:
            settings = self.feed.room.settings
            alerting.announce(self, alert._replace(items=items), overview.room, settings)

    # What the panes ask for.

    def on_update_needed(self) -> None:
        self.feed.request_update()

    def on_upgrading(self, event: Upgrading) -> None:
        self._status.show_upgrade(event.done, event.total)

    def on_filter_log(self, event: FilterLog) -> None:
        self.filter_log(event.chosen)

    def on_log_pane_moved(self) -> None:
        self._show_log_caption()

    def on_log_pane_history_lost(self) -> None:
        self._composer.forget_sent()
        self.bookmark = Bookmark()  # in a new store, the ids start again
        self._status.show_info("The room was reset or pruned. This is what it holds now.")
        self.feed.request_update()

    def on_composer_input_submitted(self) -> None:
        self._composer.submit(self.feed.member)

    @on(ComposerInput.Left)
    @on(Input.Submitted)
    def _back_to_the_log(self) -> None:
        self.set_focus(self.log_pane)

    def on_composer_done(self, event: Composer.Done) -> None:
        if self.focused is self._composer.draft:  # after a slow send the person may have moved on
            self.set_focus(self.log_pane)
            if event.sent:
                self.action_show_all()
        self.feed.request_update()

    def on_input_changed(self, event: Input.Changed) -> None:
        query = event.value.strip() or None
        unfinished = bool(query) and not event.value[-1].isspace()
        chosen = self.log_pane.filter._replace(query=query, unfinished=unfinished)
        if chosen != self.log_pane.filter:
            self._filter(chosen)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_log_caption)

    @on(events.DescendantFocus)
    @on(CursorMoved)
    def _show_keys(self) -> None:
        writing = self.focused is self._composer.draft
        self._hints.display, self._footer.display = writing, not writing
        self._footer.show(self.target())

    def filter_log(self, chosen: Filter | None) -> None:
        if chosen is not None:
            self._filter(chosen)
            self.set_focus(self.log_pane)

    def action_show_all(self) -> None:
        self.set_focus(self.log_pane)
        self.clear_selection()
        if self.log_pane.filter != Filter():
            self._filter(Filter())
        else:
            self.log_pane.action_follow()

    async def _catch_up_bookmark(self, queries: Queries) -> None:
        await self.bookmark.catch_up(queries)
        self.log_pane.mark_left_off(self.bookmark.line, self.bookmark.since_line)

    async def _catch_up_dialogs(self, queries: Queries) -> None:
        for screen in self.app.screen_stack:
            if isinstance(screen, ThreadScreen):
                await screen.catch_up(queries)
        if self._board:
            await self._board.catch_up(queries)

    def _connect_board(self, board: BoardScreen) -> None:
        if board not in self.app.screen_stack:  # it was closed before it was first drawn
            return
        self._board = board
        board.show_error(self._error)
        if self.snapshot:
            board.show(self.snapshot)
        self.feed.request_update()

    def _disconnect_board(self, draft: str | None) -> None:
        self._board, self._board_draft = None, draft or ""

    def _show_landing(self, run: LandingRun) -> None:
        is_running = run.state == "running"
        self._status.show_landing(f"{run.title} (O shows it). {run.step}" if is_running else None)
        if not is_running:
            self.feed.request_update()

    def _connect(self, project: Project) -> None:
        self.feed = Feed(project, self)
        self.snapshot = None
        self.bookmark, self._steering = Bookmark(), Steering(self.feed, self)
        self._has_just_opened = False

    def _filter(self, chosen: Filter, around: int | None = None) -> None:
        self.log_pane.show(chosen, around)
        self._banner.chosen, self._banner.mutes = chosen, []
        self._banner.redraw()
        self._roster.mark_opened(chosen.agent)
        self.set_class(bool(chosen.agent), "-on-agent")
        self._show_keys()

    def _show_log_caption(self) -> None:
        """Writes the log's position on its border, after the counters if their pane is hidden."""
        caption = self.log_pane.caption
        if self.snapshot and not self._counters.display:
            spare = self._log_box.size.width - len(caption) - _CAPTION_MARGIN
            counters = in_one_line(self.snapshot.overview.counters, spare)
            caption = " · ".join(filter(None, (counters, caption)))
        if caption != (self._log_box.border_subtitle or ""):
            self._log_box.border_subtitle = caption
