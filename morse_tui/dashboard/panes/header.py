"""The top line: the room, how many agents are in each state, and whether all is well."""

from rich.segment import Segment

from morse_core.types.agents import Agent, Usage
from morse_tui import formatting, roster_text
from morse_tui.dashboard.state.snapshot import Snapshot
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import agent_marks, marks
from morse_tui.dashboard.widgets.cells import Line, clip, joined, spread, width_of
from morse_tui.dashboard.widgets.lines import LinesWidget

_GAP = Segment("   ")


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
        agents = [agent for agent in snapshot.overview.agents if not agent.is_operator]
        summary = [_summary(snapshot, agents, colors, has_error=self._has_error), Segment(" ")]
        # Each form is shorter than the last, and the first that fits is shown.
        for words, usage in ((True, _usage(agents, colors)), (True, []), (False, [])):
            left = joined([title, _states(agents, colors, words=words)], _GAP)
            elsewhere = _unread_in_other_rooms(snapshot, colors, words=words)
            right = joined([usage, elsewhere, summary], _GAP)
            if width_of(left + right) + 1 < width:
                break
        return [spread(left, right, width)]

    async def on_click(self) -> None:
        await self.run_action("screen.rooms")


def _states(agents: list[Agent], colors: ColorScheme, *, words: bool) -> Line:
    parts = (
        [
            Segment(
                f"{formatting.ACTIVITY_MARKS[state]} {count:,} {state * words}".strip(),
                agent_marks.style(state, colors),
            )
        ]
        for state, count in formatting.count_states(agents).items()
    )
    return joined(parts, Segment("  "))


def _usage(agents: list[Agent], colors: ColorScheme) -> Line:
    """Returns the room's tokens. Cost is left to the digest, since not every harness tells it."""
    tokens = roster_text.total_tokens(Usage.total(agent.usage for agent in agents))
    return [Segment(f"{tokens} tokens", colors.faint)] if tokens else []


def _unread_in_other_rooms(snapshot: Snapshot, colors: ColorScheme, *, words: bool) -> Line:
    unread = sum(room.unread for room in snapshot.rooms if room.name != snapshot.overview.room)
    text = f"{unread:,} unread in other rooms" if words else f"+{unread:,}"
    return [Segment(text, colors.soft)] if unread else []


def _summary(
    snapshot: Snapshot, agents: list[Agent], colors: ColorScheme, *, has_error: bool
) -> Segment:
    """Returns the room's most pressing news. Good news shows only when there is no bad news."""
    warning = colors.strong + colors.warn
    if needs := snapshot.total:
        verb = "needs" if needs == 1 else "need"
        return Segment(f"{marks.STALL_MARK} {needs:,} {verb} you", warning)
    if has_error:
        return Segment(f"{marks.STALL_MARK} store error", colors.strong + colors.bad)
    if problem := formatting.unlisted_problem(agents):
        return Segment(problem, colors.warn)
    if snapshot.not_joined:  # its harness may be asking for a login, or for trust in the folder
        name = snapshot.not_joined[0]
        return Segment(f"{name} has not joined: morse attach {name}", colors.warn)
    if snapshot.overview.converged:
        return Segment("✓ converged", colors.strong + colors.good)
    if any(agent.online for agent in agents):
        return Segment("all is well", colors.good)
    return Segment("no agent is online", colors.soft)
