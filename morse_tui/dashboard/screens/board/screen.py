"""The board's screen. It reads the tasks only while it is open, and only when they change."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from morse_core.service.interfaces import Queries
from morse_core.types.tasks import Board, TaskState
from morse_tui.dashboard.actions import BOARD_ACTIONS, BY_COMMAND, Target
from morse_tui.dashboard.composer.pane import Composer, ComposerFooter, ComposerInput
from morse_tui.dashboard.events import CursorMoved
from morse_tui.dashboard.panes.footer import KeyFooter
from morse_tui.dashboard.panes.header import RoomHeader
from morse_tui.dashboard.panes.status_line import StatusLine
from morse_tui.dashboard.screens.board.columns import TaskColumn
from morse_tui.dashboard.screens.board.details import Overlaps, TaskDetails
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.screens.help import HelpScreen
from morse_tui.dashboard.screens.thread.screen import ThreadScreen
from morse_tui.dashboard.state import reading
from morse_tui.dashboard.state.feed import Feed
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.widgets import task_marks

_FIRST_FOCUS_ORDER: tuple[TaskState, ...] = ("taken", "open", "waiting", "done", "cancelled")


class BoardScreen(Dialog[str]):
    """Shows the tasks by state. It returns its unsent draft on closing, for the next opening."""

    AUTO_FOCUS = "TaskColumn.-taken"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("B", "dismiss", "Close", show=False),
        *(
            Binding(a.key, f"perform({a.command!r})", a.title, priority=a.moves_focus)
            for a in BOARD_ACTIONS
            if a.command in BY_COMMAND
        ),
    ]

    def __init__(
        self,
        feed: Feed,
        draft: str,
        on_ready: Callable[["BoardScreen"], None],
        run_on_main: Callable[[str, Target], Awaitable[None]],
    ) -> None:
        """`run_on_main` runs an action of the main screen, which keeps reviews and landings."""
        super().__init__()
        self._run_on_main = run_on_main
        self._feed, self._first_draft, self._on_ready = feed, draft, on_ready
        self._columns = {state: TaskColumn(state) for state in task_marks.STATE_MARKS}
        self._column = self._columns["taken"]
        self._header, self._status = RoomHeader(), StatusLine(id="status-line", markup=False)
        self._details, self._overlaps = TaskDetails(), Overlaps()
        self._hints, self._footer = ComposerFooter(), KeyFooter(BOARD_ACTIONS)
        self._composer = Composer(
            self._hints, "+ adds a task  ·  /task done 12 note  ·  @name text"
        )
        self._revision: object = None

    @property
    def draft(self) -> ComposerInput:
        return self._composer.draft

    def compose(self) -> ComposeResult:
        yield from (self._header, self._status)
        yield Container(*self._columns.values(), id="columns")
        yield from (self._details, self._overlaps, self._composer, self._hints, self._footer)

    def on_mount(self) -> None:
        self.draft.insert(self._first_draft)
        self.call_after_refresh(self._on_ready, self)

    async def catch_up(self, queries: Queries) -> None:
        # Read first, so that a change in between is only found twice, and never missed.
        revision = await reading.board_revision(queries)
        if revision != self._revision:
            await self._load(queries)
            self._revision = revision
        await self._composer.catch_up(queries)

    async def _load(self, queries: Queries) -> None:
        board = await queries.board()
        if not self.is_attached:
            return
        self._show_tasks(board)
        is_first = self._revision is None
        if is_first and self.focused is self._column and not self._column.items:
            columns = (self._columns[state] for state in _FIRST_FOCUS_ORDER)
            self.set_focus(next((column for column in columns if column.items), self._column))

    def show(self, snapshot: Snapshot) -> None:
        overview = snapshot.overview
        self._header.show(snapshot)
        self.draft.agents, self._overlaps.uses = overview.agents, overview.overlaps
        self._overlaps.roster = overview.agents
        self._overlaps.redraw()
        stalled = {stall.thread_id for stall in overview.stalls if stall.kind == "task"}
        for column in self._columns.values():
            column.now, column.stalled = overview.now, stalled
            column.redraw()

    def show_error(self, error: str | None) -> None:
        self._status.show_error(error)
        self._header.show_error(has_error=error is not None)

    async def action_perform(self, command: str) -> None:
        action = next(action for action in BOARD_ACTIONS if action.command == command)
        if action.is_offered(self._target()):
            await self.run_action(command)
        elif task := self._column.current:
            why = "has no code to review" if command == "review" else f"is {task.state}"
            self.notify(f"Task {task.id} {why}.", timeout=4, markup=False)

    async def action_dismiss(self, result: str | None = None) -> None:
        if not self.draft.read_only:  # closing would cancel the send
            self.finish(self.draft.text if self.draft.words else "")

    def action_column(self, by: int) -> None:
        columns = list(self._columns.values())
        self.set_focus(columns[(columns.index(self._focused_column()) + by) % len(columns)])

    def action_open_thread(self) -> None:
        self._focused_column().action_choose()

    async def action_review(self) -> None:
        await self._run_on_main("review", self._target())

    async def action_landing_output(self) -> None:
        await self._run_on_main("landing_output", Target())

    def action_add_task(self) -> None:
        self._composer.suggest("/task add ")

    def action_move_task(self, move: str) -> None:
        self._composer.suggest(f"/task {move} {self._target().task_id} ")

    def action_reply(self) -> None:
        if task := self._focused_column().current:
            self._reply(f"/reply {task.thread_id} @{task.owner} ")

    def action_compose(self) -> None:
        self.set_focus(self.draft)

    def action_help(self) -> None:
        if self.is_active:
            self.app.push_screen(HelpScreen())

    def on_task_column_chosen(self, event: TaskColumn.Chosen) -> None:
        if self.is_active:
            self.app.push_screen(ThreadScreen(event.task.thread_id, None, self._feed), self._reply)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # the board fills the screen, so no click should close it

    def on_composer_input_submitted(self) -> None:
        self._composer.submit(self._feed.member)

    @on(ComposerInput.Left)
    @on(Composer.Done)
    def _back_to_the_columns(self) -> None:
        if self.focused is self.draft:
            self.set_focus(self._column)
        self._feed.request_update()

    @on(events.DescendantFocus)
    @on(CursorMoved)
    def _show_choice(self) -> None:
        writing = self.focused is self.draft
        self._hints.display, self._footer.display = writing, not writing
        self._footer.show(self._target())
        self._details.chosen = self._column.current
        self._details.redraw()

    def _show_tasks(self, board: Board) -> None:
        for column in self._columns.values():
            column.now = self._feed.now
            column.show(board.tasks, has_older=board.has_older)
        self._details.is_board_empty = not board.tasks
        self._show_choice()

    def _focused_column(self) -> TaskColumn:
        """Returns the column that has the focus, or that had it last."""
        if isinstance(self.focused, TaskColumn):
            self._column = self.focused
        return self._column

    def _target(self) -> Target:
        return Target().on_task(self._focused_column().current)

    def _reply(self, opening: str | None) -> None:
        if opening:
            self._composer.address(opening)
