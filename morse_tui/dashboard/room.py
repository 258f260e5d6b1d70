"""The main screen: it lays the panes out, feeds them, and passes messages between them."""

from contextlib import suppress
from typing import ClassVar, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.screen import Screen, ScreenResultCallbackType
from textual.widgets import Footer, Input

from morse_core import names
from morse_core.errors import MorseError
from morse_core.model import Message
from morse_core.service.interfaces import Queries, Room
from morse_core.values import Entry, Filter
from morse_tui.dashboard import drafts, marks, palette, picker
from morse_tui.dashboard.banner import FilterBanner
from morse_tui.dashboard.cells import inert_line
from morse_tui.dashboard.composer import Composer, ComposerFooter, ComposerInput
from morse_tui.dashboard.counters import CountersPane, kept_quiet
from morse_tui.dashboard.counters_screen import CountersScreen
from morse_tui.dashboard.dialog import Dialog
from morse_tui.dashboard.events import FilterLog, OpenThread
from morse_tui.dashboard.feed import Feed, Snapshot
from morse_tui.dashboard.header import RoomHeader
from morse_tui.dashboard.help import HelpScreen
from morse_tui.dashboard.log.pane import LogPane
from morse_tui.dashboard.needs import NeedsYou
from morse_tui.dashboard.roster import Roster
from morse_tui.dashboard.search import SearchBox
from morse_tui.dashboard.status_line import StatusLine
from morse_tui.dashboard.thread.screen import ThreadScreen

T = TypeVar("T")


class RoomScreen(Screen[None]):
    AUTO_FOCUS = "LogPane"
    # Keys that start typing have priority, so the focus has moved before the next key is routed.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "compose", "compose", priority=True),
        Binding("r", "reply", "reply", priority=True),
        Binding("slash", "search", "search", priority=True),
        Binding("m", "mute", "Mute", show=False, priority=True),
        Binding("n", "focus_pane('NeedsYou')", "needs you", priority=True),
        Binding("a", "focus_pane('Roster')", "Agents", show=False, priority=True),
        Binding("l", "focus_pane('LogPane')", "Log", show=False, priority=True),
        Binding("s", "counters", "counters"),
        Binding("g", "rooms", "Rooms", show=False),
        Binding("t", "only_thread", "Only this thread", show=False),
        Binding("f", "only_kind", "Only one kind", show=False),
        Binding("o", "context", "Show in context", show=False),
        Binding("y", "copy", "Copy", show=False),
        Binding("d", "app.toggle_dark", "Dark or light", show=False),
        Binding("escape", "show_all", "Show all", show=False),
        Binding("ctrl+p", "palette", "Commands", show=False, priority=True),
        Binding("question_mark", "help", "help"),
        Binding("q", "app.quit", "quit"),
    ]

    def __init__(self, room: Room) -> None:
        super().__init__()
        self.feed = Feed(room, self)
        self.snapshot: Snapshot | None = None
        self.log_pane, self._banner, self._search = LogPane(), FilterBanner(), SearchBox()
        self._log_box = Vertical(self._search, self._banner, self.log_pane, id="log")
        self._log_box.border_title = "Log"
        self._roster, self._counters = Roster(), CountersPane()
        self._hints, self._footer = ComposerFooter(), Footer(show_command_palette=False)
        self._composer = Composer(self._hints)
        self._person = room.settings.operator

    @property
    def unsent(self) -> str:
        return self._composer.draft.words

    def compose(self) -> ComposeResult:
        yield RoomHeader()
        yield StatusLine(id="status-line", markup=False)
        with Container(id="panes"):
            yield self._log_box
            with Container(id="side"):
                yield from (NeedsYou(), self._roster, self._counters)
        yield from (self._composer, self._hints, self._footer)

    def on_mount(self) -> None:
        self.run_worker(self.feed.run())

    async def on_unmount(self) -> None:
        await self.feed.close()

    async def action_enter(self, room: str) -> None:
        """Switches to another room, and keeps the draft."""
        left = self.feed.room
        await self.feed.close()
        self.feed = Feed(left.other(room), self)
        self.snapshot = None
        self.show_error(None)
        self._composer.forget_sent()
        self.action_show_all(afresh=True)
        self.run_worker(self.feed.run())

    # What the feed calls.

    async def catch_up(self, queries: Queries) -> None:
        if not self.app.is_running:  # on exit, the panes are removed before the feed stops
            return
        await self.log_pane.catch_up(queries)
        await self._composer.catch_up(queries)
        if agent := self._banner.chosen.agent:
            self._banner.mutes = await queries.mutes(agent)
            self._banner.redraw()
        for screen in self.app.screen_stack:
            if isinstance(screen, ThreadScreen):
                await screen.catch_up(queries)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot, overview = snapshot, snapshot.overview
        if not self.app.is_running:
            return
        self.query_one(RoomHeader).show(snapshot)
        self.query_one(NeedsYou).show(snapshot)
        self._roster.show(overview)
        self._counters.show(overview)
        self._show_counters_summary()
        self._composer.draft.agents, self._banner.overview = overview.agents, overview
        self._banner.redraw()
        if isinstance(self.app.screen, CountersScreen) and self.app.screen.is_mounted:
            self.app.screen.show(overview)

    def show_error(self, error: str | None) -> None:
        if self.app.is_running:
            self.query_one(StatusLine).show_error(error)

    def alert(self, title: str, text: str) -> None:
        self.app.bell()
        if self.focused is not self._composer.draft:  # a toast would cover the draft
            self.notify(inert_line(text), title=title, markup=False)

    # What the panes ask for.

    def on_update_needed(self) -> None:
        self.feed.request_update()

    def on_filter_log(self, event: FilterLog) -> None:
        self.filter_log(event.chosen)

    def on_open_thread(self, event: OpenThread) -> None:
        self._open(ThreadScreen(event.thread_id, event.message_id, self.feed), self._reply_to)

    def on_log_pane_moved(self) -> None:
        self._log_box.border_subtitle = self.log_pane.caption

    def on_log_pane_history_lost(self) -> None:
        self._composer.forget_sent()
        self.query_one(StatusLine).show_info(
            "The room was reset or pruned. This is what it holds now."
        )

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
        if (query := event.value.strip() or None) != self.log_pane.filter.query:
            self._filter(self.log_pane.filter._replace(query=query))

    @on(events.DescendantFocus)
    def _swap_footer(self) -> None:
        writing = self.focused is self._composer.draft
        self._hints.display, self._footer.display = writing, not writing

    # Actions.

    def filter_log(self, chosen: Filter | None) -> None:
        if chosen is not None:
            self._filter(chosen)
            self.set_focus(self.log_pane)

    def action_show_all(self, *, afresh: bool = False) -> None:
        self.set_focus(self.log_pane)
        self.clear_selection()
        if afresh or self.log_pane.filter != Filter():
            self._filter(Filter())
        else:
            self.log_pane.action_follow()

    def action_focus_pane(self, name: str) -> None:
        self.set_focus(pane := self.query_one(name))
        if isinstance(pane, NeedsYou):
            pane.action_edge(-1)  # the most urgent

    def action_compose(self) -> None:
        self.set_focus(self._composer.draft)

    def action_reply(self) -> None:
        self._reply_to(self._chosen())

    def action_mute(self) -> None:
        message, agent = self._chosen(), self._roster.current
        if isinstance(self.focused, Roster) and agent:
            self._composer.suggest("/mute ", f" for {agent.name} {drafts.MUTE_MINUTES}")
        elif message and len(message.to) == 1 and message.to != (names.EVERYONE,):
            opening = f"/mute {message.sender} for {message.to[0]} {drafts.MUTE_MINUTES}"
            self._composer.suggest(opening)
        else:
            self._composer.suggest(f"/mute {message.sender} for " if message else "/mute ")

    def action_search(self) -> None:
        with self._search.prevent(Input.Changed):
            self._search.value = self.log_pane.filter.query or ""
        self._search.display = True
        self.set_focus(self._search)

    def action_only_agent(self, name: str) -> None:
        self.filter_log(Filter(agent=name))

    def action_only_thread(self) -> None:
        if message := self._chosen():
            self.filter_log(Filter(thread=names.thread_number(message.thread_id)))

    def action_only_kind(self) -> None:
        def picked(name: str | None) -> None:
            kind = next((kind for kind in marks.KIND_MARKS if kind == name), None)
            self.filter_log(self.log_pane.filter._replace(kind=kind) if name else None)

        self._open(picker.kind_picker(self.log_pane.filter.kind), picked)

    def action_context(self) -> None:
        if message := self._chosen():
            self._filter(Filter(), around=message.id)
            self.set_focus(self.log_pane)

    async def action_copy(self) -> None:
        text, message = self.get_selected_text(), self._chosen()
        if not text and message:
            with suppress(MorseError):  # the status line tells why
                text = (await self.feed.queries.message(message.id)).body
        if text:
            self.app.copy_to_clipboard(text)
            self.notify("Copied.", timeout=2)

    def action_counters(self) -> None:
        if self.snapshot:
            self._open(CountersScreen(self.snapshot.overview), self.filter_log)

    def action_rooms(self) -> None:
        async def picked(room: str | None) -> None:
            if room and not (self.snapshot and room == self.snapshot.overview.room):
                await self.action_enter(room)

        if self.snapshot:
            self._open(picker.room_picker(self.snapshot), picked)

    def action_palette(self) -> None:
        async def picked(action: str | None) -> None:
            if action:
                await self.run_action(action)

        has_message = self._chosen() is not None
        offered = palette.commands(self.snapshot, self.log_pane.filter, has_message=has_message)
        self._open(palette.Palette(offered), picked)

    def action_help(self) -> None:
        self._open(HelpScreen())

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_counters_summary)

    def _show_counters_summary(self) -> None:
        """When the counters pane is hidden, shows its summary on the roster's border."""
        roster, hidden = self._roster, not self._counters.display
        caption = kept_quiet(self.snapshot.overview.counters) if self.snapshot and hidden else ""
        if caption != (roster.border_subtitle or ""):
            roster.border_subtitle = caption

    def _open(self, dialog: Dialog[T], then: ScreenResultCallbackType[T] | None = None) -> None:
        """Keys that were queued behind the one that opened a dialog must not stack others on it."""
        if self.app.screen is self:
            self.app.push_screen(dialog, then)

    def _chosen(self) -> Message | None:
        if isinstance(self.focused, NeedsYou):
            need = self.focused.current
            return need.message if isinstance(need, Entry) else None
        return self.log_pane.chosen

    def _filter(self, chosen: Filter, around: int | None = None) -> None:
        self.log_pane.show(chosen, around)
        self._banner.chosen, self._banner.mutes = chosen, []
        self._banner.redraw()

    def _reply_to(self, message: Message | None) -> None:
        if message and message.kind != "system":
            is_own = names.key(message.sender) == names.key(self._person)
            to = ",".join(message.to) if is_own else message.sender
            self._composer.address(f"/reply {message.thread_id} @{to} ")
