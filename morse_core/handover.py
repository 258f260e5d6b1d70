"""Two-step reading: mail that was handed over is read for good only once it has arrived."""

from collections.abc import Callable

FINAL_AFTER_SECONDS = 5.0


class Handover:
    """The mail of one call, for a program that passes it on and can fail to.

    Get one from `Member.handover()`, give it to `inbox`, `wait` or `ask`, and then say what
    became of the result. Only the first word counts. With none, the mail is offered again.
    """

    def __init__(self, number: int, size: int | None, report: Callable[[int, bool], None]) -> None:
        self.number, self.size = number, size
        self._report: Callable[[int, bool], None] | None = report
        self.holds_mail = False

    def keep(self) -> None:
        """The mail arrived: it is read."""
        self._end(arrived=True)

    def give_back(self) -> None:
        """The mail may not have arrived: it is offered again, marked `redelivered`."""
        self._end(arrived=False)

    def _end(self, *, arrived: bool) -> None:
        report, self._report = self._report, None
        if report and (self.holds_mail or not arrived):
            report(self.number, arrived)
