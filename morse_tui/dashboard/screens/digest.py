"""The digest dialog: what needs the person, and what has happened since they left off."""

from collections.abc import Hashable, Iterator
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from morse_core.errors import MorseError
from morse_core.service.interfaces import Queries
from morse_core.text import count_of
from morse_core.types.log import Filter
from morse_core.types.overview import BusyThread, Digest, StatusChange
from morse_core.types.tasks import Task
from morse_tui.dashboard.events import Destination
from morse_tui.dashboard.panes import needs
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, clip, clock_time, day, fit, inert_line, spread
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.formatting import tokens_used

_SPANS = {
    "the last hour": 3600,
    "the last 8 hours": 28800,
    "the last day": 86400,
    "the last week": 604800,
}
_CHANGES_SHOWN = 4
_TASKS_SHOWN = 10
_NAME_WIDTH = 16
_USERS_SHOWN = 5
_USAGE_HEADING = "Usage since each agent first joined"


class DigestRow(NamedTuple):
    left: Line
    right: Line
    destination: Destination | None = None


class DigestList(ItemList[DigestRow]):
    def __init__(self, dialog: "DigestScreen") -> None:
        super().__init__()
        self._dialog = dialog

    def identify(self, item: DigestRow) -> Hashable:
        return item.destination

    def choose(self, item: DigestRow) -> None:
        if item.destination:
            self._dialog.finish(item.destination)

    def draw(self, item: DigestRow, width: int, colors: ColorScheme) -> list[Line]:
        return [spread(item.left, clip(item.right, width // 2), width)]

    def action_step(self, by: int) -> None:
        """Moves the cursor, and skips headings and blank lines."""
        places = [index for index, row in enumerate(self.items) if row.destination]
        wanted = self.cursor + by
        ahead = [i for i in places if i >= wanted] or places[-1:]
        behind = [i for i in reversed(places) if i <= wanted] or places[:1]
        super().action_step(next(iter(behind if by < 0 else ahead), 0) - self.cursor)
        if self.cursor in places[:1]:
            self.scroll_home(animate=False, immediate=True)

    @property
    def shows_cursor(self) -> bool:
        return bool(self.current and self.current.destination)


class DigestScreen(Dialog[Destination]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "dismiss", "Close", show=False),
        Binding("left", "span(-1)", "Shorter", priority=True),
        Binding("right", "span(1)", "Longer", priority=True),
    ]

    def __init__(self, queries: Queries, away_seconds: float | None) -> None:
        super().__init__()
        self._queries, self._list = queries, DigestList(self)
        self._spans: list[tuple[str, float]] = list(_SPANS.items())
        self._span = 2
        if away_seconds is not None:
            self._spans, self._span = [("since you left off", away_seconds), *self._spans], 0

    def compose(self) -> ComposeResult:
        self._list.border_subtitle = "Enter goes there · ← → another period · Escape closes"
        yield self._list.add_class("dialog")

    def on_mount(self) -> None:
        self.action_span(0)

    def action_span(self, by: int) -> None:
        self._span = (self._span + by) % len(self._spans)
        name, seconds = self._spans[self._span]
        self._list.border_title = f"Digest · {name}"
        self.run_worker(self._load(seconds), exclusive=True)

    async def _load(self, seconds: float) -> None:
        colors = colors_of(self)
        try:
            rows = list(_rows(await self._queries.digest(seconds), colors))
        except MorseError as error:
            rows = [DigestRow([Segment(inert_line(str(error)), colors.bad)], [])]
        self._list.set_items(rows)
        self._list.styles.height = len(rows) + 2
        self._list.action_edge(-1)


def _rows(digest: Digest, colors: ColorScheme) -> Iterator[DigestRow]:
    overview = digest.overview
    when = clock_time(digest.since)
    if day(digest.since) != day(overview.now):
        when += f" on {day(digest.since)}"
    total = Segment(count_of(digest.messages, "message"), colors.strong)
    is_over = overview.converged and not overview.needs
    converged = [Segment("✓ converged", colors.good)] if is_over else []
    yield DigestRow([total, Segment(f" since {when}", colors.soft)], converged)
    sections = {
        "Needs you": [
            DigestRow(
                [needs.mark(need, colors), *needs.words(need, overview.room, colors)],
                [],
                needs.destination(need),
            )
            for need in overview.needs
        ],
        "Tasks finished": _tasks(digest.tasks, colors),
        "Status changes": list(_changes(digest.changes, colors)),
        "Busiest threads": [_thread(thread, colors) for thread in digest.threads],
    }
    if usage := _usage(digest, colors):
        sections = {"Needs you": sections.pop("Needs you"), _USAGE_HEADING: usage, **sections}
    for heading, rows in sections.items():
        yield DigestRow([], [])
        yield DigestRow([Segment(heading, colors.strong + colors.accent)], [])
        yield from rows or [DigestRow([Segment("None.", colors.faint)], [])]


def _usage(digest: Digest, colors: ColorScheme) -> list[DigestRow]:
    """Returns the room's total, then the agents that used most. With no usage told, it is empty."""
    used = {a.name: a.usage for a in digest.overview.agents if a.usage and tokens_used(a.usage)}
    if not used:
        return []
    most = sorted(
        used,
        key=lambda name: (
            -sum(filter(None, (used[name].input, used[name].cached, used[name].output)))
        ),
    )[:_USERS_SHOWN]
    width = min(_NAME_WIDTH, max(Segment(name).cell_length for name in ("total", *most))) + 2

    def row(name: Segment, figures: Segment, destination: Destination | None = None) -> DigestRow:
        return DigestRow([*fit([name], width), figures], [], destination)

    total = row(Segment("total", colors.strong), Segment(tokens_used(digest.usage), colors.strong))
    if 0 < (priced := sum(usage.cost is not None for usage in used.values())) < len(used):
        total.right.append(Segment(f"cost is known for {priced} of {len(used)}", colors.faint))
    own = (
        row(
            Segment(name, colors.agent(name)),
            Segment(tokens_used(used[name]), colors.soft),
            Destination(chosen=Filter(agent=name)),
        )
        for name in most
    )
    return [total, *own]


def _tasks(finished: list[Task], colors: ColorScheme) -> list[DigestRow]:
    digits = max((len(str(task.id)) for task in finished[-_TASKS_SHOWN:]), default=0)

    def row(task: Task) -> DigestRow:
        left = [
            Segment(
                f"{task_marks.STATE_MARKS[task.state]} ", task_marks.state_style(task.state, colors)
            ),
            Segment(f"#{task.id:<{digits}} ", colors.faint),
            Segment(inert_line(task.title), colors.text),
            Segment(f" · {inert_line(task.note)}" if task.note else "", colors.soft),
        ]
        right = [
            *task_marks.who(task, colors),
            Segment(f" {clock_time(task.changed_at)}", colors.faint),
        ]
        return DigestRow(left, right, Destination(thread_id=task.thread_id))

    earlier = DigestRow([Segment("Earlier ones are on the board.", colors.faint)], [])
    return [*[earlier] * (len(finished) > _TASKS_SHOWN), *map(row, finished[-_TASKS_SHOWN:])]


def _changes(changes: list[StatusChange], colors: ColorScheme) -> Iterator[DigestRow]:
    """Yields each agent's latest status changes, grouped under the agent's name."""
    agents = sorted({change.agent for change in changes}, key=str.casefold)
    width = min(_NAME_WIDTH, max((Segment(name).cell_length for name in agents), default=0))
    for agent in agents:
        own = [change for change in changes if change.agent == agent]
        earlier = len(own) - _CHANGES_SHOWN
        for number, change in enumerate(own[-_CHANGES_SHOWN:]):
            left = [
                *fit([] if number else [Segment(agent, colors.agent(agent))], width),
                Segment(f"  {clock_time(change.at)}  ", colors.faint),
                Segment(f"{change.status:<9}", marks.status_style(change.status, colors)),
                Segment(inert_line(change.note or ""), colors.text),
            ]
            more = f"after {earlier} more" if earlier > 0 and not number else ""
            right = [Segment(more, colors.faint)]
            yield DigestRow(left, right, Destination(chosen=Filter(agent=agent)))


def _thread(thread: BusyThread, colors: ColorScheme) -> DigestRow:
    first = thread.first
    left = [
        Segment(f"{thread.messages:>4,}  ", colors.strong),
        Segment(inert_line(first.subject or first.body), colors.text),
    ]
    writers = [Segment(f" {name}", colors.agent(name)) for name in thread.writers]
    return DigestRow(left, writers, Destination(thread_id=first.thread_id))
