"""The top line: the room, who is doing what, and in a few words whether all is well."""

from collections import Counter

from rich.segment import Segment

from morse_core.model import PRESENCES, Status
from morse_tui.dashboard import marks
from morse_tui.dashboard.cells import Line, clip, joined, spread, width_of
from morse_tui.dashboard.feed import Survey
from morse_tui.dashboard.ink import Ink
from morse_tui.dashboard.lines import Lines

_STATUSES: tuple[Status, ...] = ("working", "blocked", "idle", "done")


class RoomHeader(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._survey: Survey | None = None

    def show(self, survey: Survey) -> None:
        self._survey = survey
        self.redraw()

    def draw(self, width: int, ink: Ink) -> list[Line]:
        title = [Segment(" morse ", ink.brand), Segment(" ")]
        if (survey := self._survey) is None:
            return [title]
        title += clip([Segment(survey.overview.room, ink.strong)], width // 5)
        for words, gap in ((True, "   "), (False, "  ")):
            parts = [title, _presence(survey, ink, words=words), _statuses(survey, ink, gap[1:])]
            left = joined(parts, Segment(gap))
            right = [*_elsewhere(survey, ink, words=words), *_verdict(survey, ink), Segment(" ")]
            if width_of(left + right) < width:
                break
        return [spread(left, right, width)]

    async def on_click(self) -> None:
        await self.run_action("screen.rooms")


def _presence(survey: Survey, ink: Ink, *, words: bool) -> Line:
    counts = Counter(agent.presence for agent in survey.overview.agents if not agent.is_operator)
    parts = (
        [marks.presence(where, ink), Segment(f"{counts[where]} {where * words}".strip(), ink.soft)]
        for where in PRESENCES
        if counts[where]
    )
    return joined(parts, Segment("  " if words else " "))


def _statuses(survey: Survey, ink: Ink, gap: str) -> Line:
    counts = Counter(agent.status for agent in survey.overview.agents if not agent.is_operator)
    parts = (
        [Segment(f"{counts[s]} {s}", marks.status_style(s, ink))] for s in _STATUSES if counts[s]
    )
    return joined(parts, Segment(gap))


def _elsewhere(survey: Survey, ink: Ink, *, words: bool) -> Line:
    unread = sum(room.unread for room in survey.rooms if room.name != survey.overview.room)
    text = f"{unread:,} unread in other rooms  " if words else f"+{unread:,} "
    return [Segment(text, ink.soft)] if unread else []


def _verdict(survey: Survey, ink: Ink) -> Line:
    overview = survey.overview
    parts = [[Segment("✓ converged", ink.strong + ink.good)]] if overview.converged else []
    if needs := survey.needs:
        text = f"{marks.STALL_MARK} {needs:,} {'needs' if needs == 1 else 'need'} you"
        parts.append([Segment(text, ink.strong + ink.warn)])
    if parts:
        return joined(parts, Segment("  "))
    if any(agent.online and not agent.is_operator for agent in overview.agents):
        return [Segment("all is well", ink.good)]
    return [Segment("no agent is online", ink.soft)]
