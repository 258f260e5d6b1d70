"""A widget for a few lines of text that are composed to fit its width."""

from abc import abstractmethod

from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from morse_tui.dashboard.themes import ColorScheme, colors_of
from morse_tui.dashboard.widgets.cells import Line, fit


class LinesWidget(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._lines: list[Line] = []
        self._drawn_for: tuple[int, ColorScheme] | None = None

    @abstractmethod
    def draw(self, width: int, colors: ColorScheme) -> list[Line]: ...

    def redraw(self) -> None:
        """Draws the lines again, and repaints only if they have changed."""
        before = self._lines
        self._drawn_for = None
        if (after := self._current(self.size.width)) != before:
            self.refresh(layout=len(after) != len(before))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._current(width))

    def render_line(self, y: int) -> Strip:
        lines = self._current(self.size.width)
        line = fit(lines[y] if y < len(lines) else [], self.size.width)
        return Strip(line).apply_style(self.rich_style)

    def _current(self, width: int) -> list[Line]:
        if self._drawn_for != (width, colors := colors_of(self)):
            self._lines, self._drawn_for = (
                self.draw(width or self.app.size.width, colors),
                (width, colors),
            )
        return self._lines
