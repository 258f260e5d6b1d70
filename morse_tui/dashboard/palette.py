"""The command palette. Textual's own can raise when keys outrun its background search."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input

from morse_core.values import Filter
from morse_tui.dashboard.cells import Line, spread
from morse_tui.dashboard.dialog import Dialog
from morse_tui.dashboard.feed import Snapshot
from morse_tui.dashboard.fields import QueryInput
from morse_tui.dashboard.item_list import ItemList
from morse_tui.dashboard.themes import ColorScheme

_ALWAYS = (
    ("Compose", "Write to an agent, a skill or everyone", "compose"),
    ("Search", "Find messages by their words", "search"),
    ("Filter by kind", "Show only asks, replies or another kind", "only_kind"),
    ("Needs you", "Questions, mail and stalls", "focus_pane('NeedsYou')"),
    ("Counters", "What was kept quiet, and why", "counters"),
    ("Mute", "Keep a sender's or a thread's chatter from an agent", "mute"),
    ("Rooms", "Go to another room", "rooms"),
    ("Theme", "Switch between dark and light", "app.toggle_dark"),
    ("Help", "The keys, and what the marks mean", "help"),
    ("Quit", "Close the dashboard", "app.quit"),
)
_WITH_A_MESSAGE = (
    ("Reply", "Answer the chosen message", "reply"),
    ("Filter by thread", "Show only the chosen message's thread", "only_thread"),
    ("Copy", "Copy the selection, or the chosen message", "copy"),
)
_WITH_A_FILTER = (
    ("Show in context", "Clear the filters, and stay on the chosen message", "context"),
    ("Show all", "Clear the filters, and follow the log", "show_all"),
)
_STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}


class Command(NamedTuple):
    title: str
    purpose: str
    action: str
    """The name of an action of `RoomScreen`, with its arguments."""


def commands(snapshot: Snapshot | None, chosen: Filter, *, has_message: bool) -> list[Command]:
    """The commands that apply to the current filter and selection."""
    agents, rooms = (snapshot.overview.agents, snapshot.rooms) if snapshot else ([], [])
    found = (
        *(_WITH_A_FILTER if chosen != Filter() else ()),
        *(_WITH_A_MESSAGE if has_message else ()),
        *_ALWAYS,
        *((f"Agent {a.name}", "Its profile and mail", f"only_agent({a.name!r})") for a in agents),
        *((f"Room {room.name}", "Go there", f"enter({room.name!r})") for room in rooms),
    )
    return [Command(*command) for command in found]


class CommandList(ItemList[Command], can_focus=False):
    def __init__(self, palette: "Palette") -> None:
        super().__init__()
        self._palette = palette

    @property
    def shows_cursor(self) -> bool:
        return True

    def identify(self, item: Command) -> str:
        return item.action

    def choose(self, item: Command) -> None:
        self._palette.finish(item.action)

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("No command matches.", colors.faint)]

    def draw(self, item: Command, width: int, colors: ColorScheme) -> list[Line]:
        return [
            spread(
                [Segment(item.title, colors.strong)], [Segment(item.purpose, colors.soft)], width
            )
        ]


class Palette(Dialog[str]):
    """Dismissed with the action to run."""

    def __init__(self, offered: Sequence[Command]) -> None:
        super().__init__()
        self._offered, self._list = offered, CommandList(self)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = "Commands"
            yield from (QueryInput("Type to narrow the list"), self._list)

    def on_mount(self) -> None:
        self._list.set_items(self._offered)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        words = event.value.casefold().split()

        def holds_all(text: str) -> bool:
            return all(word in text.casefold() for word in words)

        matches = [c for c in self._offered if holds_all(f"{c.title} {c.purpose}")]
        self._list.set_items(sorted(matches, key=lambda command: not holds_all(command.title)))
        self._list.action_edge(-1)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._list.action_choose()

    def on_key(self, event: events.Key) -> None:
        if event.key in _STEPS:
            event.stop()
            self._list.action_step(_STEPS[event.key])
