"""The bottom line: the keys for the row under the cursor, then as many general ones as fit."""

from collections.abc import Sequence

from rich.segment import Segment
from textual import events

from morse_tui.dashboard.actions import ACTIONS, Action, Target
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, clip, joined, width_of
from morse_tui.dashboard.widgets.lines import LinesWidget

_GAP = Segment("  ")
_ALWAYS_SHOWN = ("help", "app.quit", "dismiss")
_LONGEST_LABEL = 22


class KeyFooter(LinesWidget):
    def __init__(self, actions: Sequence[Action] = ACTIONS) -> None:
        super().__init__()
        self._actions, self._target = actions, Target()
        self._shown: list[tuple[Action, Line]] = []

    def show(self, target: Target) -> None:
        self._target = target
        self.redraw()

    def draw(self, width: int, colors: ColorScheme) -> list[Line]:
        self._shown = [(a, self._hint(a, colors)) for a in self._actions if self._is_listed(a)]
        while width_of(line := joined((hint for _, hint in self._shown), _GAP)) > width:
            spare = [one for one in self._shown if one[0].command not in _ALWAYS_SHOWN]
            if not spare:
                break
            self._shown.remove(max(reversed(spare), key=lambda one: self._drop_order(one[0])))
        return [line]

    async def on_click(self, event: events.Click) -> None:
        end = self.gutter.left
        for action, hint in self._shown:
            start, end = end, end + width_of([*hint, _GAP])
            if start <= event.x < end:
                await self.run_action(f"screen.perform({action.command!r})")
                return

    def _drop_order(self, action: Action) -> int:
        """Ranks an action for a footer that is too narrow. The highest rank is dropped first.

        View and attach are dropped before the writing keys, unless the agent waits at a prompt.
        So is restart, unless the agent has ended.
        """
        if action.command in ("view", "attach") and not self._target.is_at_a_prompt:
            return 1
        if action.command == "restart" and not self._target.offline:
            return 1
        return 0 if action.group in ("Steer", "Write") else 2

    def _is_listed(self, action: Action) -> bool:
        """Returns whether the footer lists the action. Only steering keys depend on the row."""
        return bool(action.footer) and (action.group != "Steer" or action.is_offered(self._target))

    def _hint(self, action: Action, colors: ColorScheme) -> Line:
        steers = action.group == "Steer"
        key = Segment(action.key, colors.strong + (colors.warn if steers else colors.accent))
        words = f" {action.label(action.footer, self._target)}"
        return [
            key,
            *clip([Segment(words, colors.text if steers else colors.soft)], _LONGEST_LABEL),
        ]
