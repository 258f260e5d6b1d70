"""The line under the header that reports on the store. It is hidden when there is no news."""

from textual.timer import Timer
from textual.widgets import Static

from morse_tui.dashboard.widgets import marks
from morse_tui.dashboard.widgets.cells import inert_line

_INFO_SECONDS = 8


class StatusLine(Static):
    """Shows an error if there is one, else an upgrade's or a landing's progress, else a note."""

    _error: str | None = None
    _upgrade: str | None = None
    _landing: str | None = None
    _info: str | None = None
    _expiry: Timer | None = None

    def show_error(self, error: str | None) -> None:
        self._error, self._upgrade = error, None  # a failed upgrade never reports its end
        self._show()

    def show_upgrade(self, done: int, total: int) -> None:
        text = None
        if done < total:
            text = f"Upgrading the store: {done * 100 // total}% of {total:,} messages."
        if text != self._upgrade:
            self._upgrade = text
            self._show()

    def show_landing(self, text: str | None) -> None:
        if text != self._landing:
            self._landing = text
            self._show()

    def show_info(self, info: str | None) -> None:
        if self._expiry:
            self._expiry.stop()
        self._info = info
        self._expiry = self.set_timer(_INFO_SECONDS, lambda: self.show_info(None)) if info else None
        self._show()

    def _show(self) -> None:
        text = self._error or self._upgrade or self._landing or self._info
        self.display = text is not None
        self.set_class(self._error is not None, "-error")
        mark = f"{marks.STALL_MARK} " if self._error else ""
        self.update(mark + inert_line(text or ""))
