"""The command palette. Textual's own can raise when keys outrun its background search."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input

from morse_tui.dashboard.actions import ACTIONS, Action, Target
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, spread
from morse_tui.dashboard.widgets.fields import QueryInput
from morse_tui.dashboard.widgets.item_list import ItemList

_STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}


class Command(NamedTuple):
    title: str
    purpose: str
    action: str
    """The name of an action of `MainScreen`, with its arguments."""
    target: Target = Target()
    """The target as it was when the palette opened, since rows may move while it is open."""
    key: str = ""


def commands(snapshot: Snapshot | None, target: Target) -> list[Command]:
    """Returns the commands for the chosen row, then for each agent and each room."""

    def command(action: Action, target: Target, key: str = "") -> Command:
        return Command(
            action.label(action.title, target), action.purpose, action.command, target, key
        )

    found = [
        command(a, target, a.key)
        for a in ACTIONS
        if a.is_offered(target) and a.command != "palette"
    ]
    titles = set() if target.elsewhere else {one.title for one in found}
    for agent in snapshot.overview.agents if snapshot else ():
        name, own = agent.name, Target(agents=() if agent.is_operator else (agent,))
        found.append(Command(f"Agent {name}", "Its profile and mail", f"only_agent({name!r})"))
        steering = (command(a, own) for a in ACTIONS if a.whom and a.is_offered(own))
        found += [one for one in steering if one.title not in titles]
    rooms = snapshot.rooms if snapshot else ()
    return [*found, *(Command(f"Room {r.name}", "Go there", f"enter({r.name!r})") for r in rooms)]


class CommandList(ItemList[Command], can_focus=False):
    def __init__(self, palette: "Palette") -> None:
        super().__init__()
        self._palette = palette

    @property
    def shows_cursor(self) -> bool:
        return True

    def identify(self, item: Command) -> str:
        return item.title

    def choose(self, item: Command) -> None:
        self._palette.finish(item)

    def when_empty(self, colors: ColorScheme) -> Line:
        return [Segment("No command matches.", colors.faint)]

    def draw(self, item: Command, width: int, colors: ColorScheme) -> list[Line]:
        right = [Segment(item.purpose, colors.soft), Segment(f"{item.key[:3]:>5}", colors.accent)]
        return [spread([Segment(item.title, colors.strong)], right, width)]


class Palette(Dialog[Command]):
    """Lists the commands that match the typed words, and closes with the chosen command."""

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
