"""A short list to pick one thing from: a room, a kind of message, or a way to restart."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.segment import Segment
from textual.app import ComposeResult

from morse_core.text import count_of
from morse_core.types.overview import RoomSummary
from morse_tui.dashboard.screens.dialog import Dialog
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import Line, spread
from morse_tui.dashboard.widgets.item_list import ItemList
from morse_tui.formatting import ago

EVERY_KIND = "every kind"
RESUMED, AFRESH = "With its conversation", "Afresh"


class Option(NamedTuple):
    name: str
    mark: str = " "
    detail: str = ""
    urgent: str = ""


class PickerList(ItemList[Option]):
    def __init__(self, picker: "Picker") -> None:
        super().__init__()
        self._picker = picker

    def identify(self, item: Option) -> str:
        return item.name

    def choose(self, item: Option) -> None:
        self._picker.finish(item.name)

    def draw(self, item: Option, width: int, colors: ColorScheme) -> list[Line]:
        left = [Segment(f"{item.mark} ", colors.accent), Segment(item.name, colors.strong)]
        right = [Segment(item.urgent, colors.warn), Segment(f"  {item.detail}", colors.faint)]
        return [spread(left, right, width)]


class Picker(Dialog[str]):
    def __init__(self, title: str, options: Sequence[Option], current: str) -> None:
        super().__init__()
        self._list = PickerList(self).add_class("dialog")
        self._list.border_title, self._list.styles.height = title, len(options) + 2
        self._options, self._current = options, current

    def compose(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        names = [option.name for option in self._options]
        self._list.set_items(self._options)
        self._list.cursor = names.index(self._current) if self._current in names else 0


def room_picker(snapshot: Snapshot) -> Picker:
    here, now = snapshot.overview.room, snapshot.overview.now

    def option(room: RoomSummary) -> Option:
        last = ago(now - room.last_at) if room.last_at else ""
        detail = f"{count_of(room.agents, 'agent'):>10}  {last:>4}"
        needs = sum(snapshot.room_of(need) == room.name for need in snapshot.overview.needs)
        urgent = [f"{marks.STALL_MARK} {needs:,}"] if needs else []
        urgent += [f"{room.unread:,} unread"] if room.unread else []
        return Option(room.name, "›" if room.name == here else " ", detail, "  ".join(urgent))

    options = [option(room) for room in snapshot.rooms]
    return Picker("Rooms", options or [Option(here, "›")], here)


def restart_picker(agent: str) -> Picker:
    options = [Option(RESUMED), Option(AFRESH, detail="it keeps its tasks and files")]
    return Picker(f"Restart {agent}", options, RESUMED)


def kind_picker(current: str | None) -> Picker:
    options = [Option(EVERY_KIND), *(Option(*pair) for pair in marks.KIND_MARKS.items())]
    return Picker("Show", options, current or EVERY_KIND)
