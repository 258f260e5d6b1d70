"""Two-step reading: mail that was handed over is read for good only once it has arrived."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from morse_core.errors import InputError

FINAL_AFTER_SECONDS = 5.0


class Handover(ABC):
    """The mail of one call, for a program that passes it on and can fail to.

    Get one from `Member.handover()`, give it to `inbox`, `wait` or `ask`, and then say what
    became of the result. Only the first word counts. With none, the mail is offered again.
    """

    @abstractmethod
    def keep(self) -> None:
        """The mail arrived: it is read."""

    @abstractmethod
    def give_back(self) -> None:
        """The mail may not have arrived: it is offered again, marked `redelivered`."""


class TrackedHandover(Handover):
    """A handover as its seat sees it. `report` is told its number and whether it arrived."""

    def __init__(self, number: int, size: int | None, report: Callable[[int, bool], None]) -> None:
        self.number, self.size = number, size
        self.holds_mail = False
        self.report = report
        self._arrived: bool | None = None
        self._is_in_use = False

    def keep(self) -> None:
        self._decide(arrived=True)

    def give_back(self) -> None:
        self._decide(arrived=False)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A word said during the call waits for its end, since until then it can take more mail."""
        if self._is_in_use or self._arrived is not None or self.holds_mail:
            raise InputError("This handover has been used. Get a new one for each call.")
        self._is_in_use = True
        try:
            yield
        except BaseException:
            self._arrived = False  # its transaction may have committed though the await was cut
            raise
        finally:
            self._is_in_use = False
            self._tell()

    def _decide(self, *, arrived: bool) -> None:
        if self._arrived is None:
            self._arrived = arrived
            if not self._is_in_use:
                self._tell()

    def _tell(self) -> None:
        if self._arrived is False or (self._arrived and self.holds_mail):
            self.report(self.number, self._arrived)
