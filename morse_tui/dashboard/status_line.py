"""The line under the header that says what is wrong with the store. Otherwise it is hidden."""

from textual.timer import Timer
from textual.widgets import Static

from morse_tui.dashboard import marks
from morse_tui.dashboard.cells import inert_line

_NEWS_SECONDS = 8


class StatusLine(Static):
    """Trouble stays until it ends. News stays a while, and outlasts the trouble that led to it."""

    _trouble: str | None = None
    _news: str | None = None
    _expiry: Timer | None = None

    def report(self, trouble: str | None) -> None:
        self._trouble = trouble
        self._show()

    def mention(self, news: str | None) -> None:
        if self._expiry:
            self._expiry.stop()
        self._news = news
        self._expiry = self.set_timer(_NEWS_SECONDS, lambda: self.mention(None)) if news else None
        self._show()

    def _show(self) -> None:
        text = self._trouble or self._news
        self.display = text is not None
        self.update(f"{marks.STALL_MARK} {inert_line(text or '')}")
