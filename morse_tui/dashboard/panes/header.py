"""The top line: the room, who is doing what, and in a few words whether all is well."""

from collections import Counter

from rich.segment import Segment

from morse_core.types.agents import PRESENCES, Status
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import Line, clip, joined, spread, width_of
from morse_tui.dashboard.widgets.lines import LinesWidget
from morse_tui.formatting import PRESENCE_WORDS

_STATUSES: tuple[Status, ...] = ("working", "blocked", "idle", "done")


class RoomHeader(LinesWidget):
    def __init__(self) -> None:
        super().__init__()
        self._snapshot: Snapshot | None = None
        self._has_error = False

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.redraw()

    def show_error(self, *, has_error: bool) -> None:
        self._has_error = has_error
        self.redraw()

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        title = [Segment(" morse ", colors.brand), Segment(" ")]
        if (snapshot := self._snapshot) is None:
            return [title]
        title += clip([Segment(snapshot.overview.room, colors.strong)], width // 5)
        for words, gap in ((True, "   "), (False, "  ")):
            parts = [
                title,
                _presence(snapshot, colors, words=words),
                _statuses(snapshot, colors, gap[1:]),
            ]
            left = joined(parts, Segment(gap))
            right = [
                *_unread_in_other_rooms(snapshot, colors, words=words),
                *_summary(snapshot, colors, has_error=self._has_error),
                Segment(" "),
            ]
            if width_of(left + right) < width:
                break
        return [spread(left, right, width)]

    async def on_click(self) -> None:
        await self.run_action("screen.rooms")


def _presence(snapshot: Snapshot, colors: ColorScheme, *, words: bool) -> Line:
    counts = Counter(agent.presence for agent in snapshot.overview.agents if not agent.is_operator)
    parts = (
        [
            marks.presence(where, colors),
            Segment(f"{counts[where]} {PRESENCE_WORDS[where] * words}".strip(), colors.soft),
        ]
        for where in PRESENCES
        if counts[where]
    )
    return joined(parts, Segment("  " if words else " "))


def _statuses(snapshot: Snapshot, colors: ColorScheme, gap: str) -> Line:
    agents = [agent for agent in snapshot.overview.agents if not agent.is_operator]
    counts = Counter("stopped" if agent.stop == "obeyed" else agent.status for agent in agents)
    styles = {"stopped": colors.bad} | {s: marks.status_style(s, colors) for s in _STATUSES}
    parts = ([Segment(f"{counts[s]} {s}", style)] for s, style in styles.items() if counts[s])
    return joined(parts, Segment(gap))


def _unread_in_other_rooms(snapshot: Snapshot, colors: ColorScheme, *, words: bool) -> Line:
    unread = sum(room.unread for room in snapshot.rooms if room.name != snapshot.overview.room)
    text = f"{unread:,} unread in other rooms  " if words else f"+{unread:,} "
    return [Segment(text, colors.soft)] if unread else []


def _summary(snapshot: Snapshot, colors: ColorScheme, *, has_error: bool) -> Line:
    overview = snapshot.overview
    parts = [[Segment("✓ converged", colors.strong + colors.good)]] if overview.converged else []
    if needs := snapshot.total:
        text = f"{marks.STALL_MARK} {needs:,} {'needs' if needs == 1 else 'need'} you"
        parts.append([Segment(text, colors.strong + colors.warn)])
    elif has_error:
        parts.append([Segment(f"{marks.STALL_MARK} store error", colors.strong + colors.bad)])
    if parts:
        return joined(parts, Segment("  "))
    if any(agent.online and not agent.is_operator for agent in overview.agents):
        return [Segment("all is well", colors.good)]
    return [Segment("no agent is online", colors.soft)]
