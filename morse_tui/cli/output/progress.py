"""A progress bar on standard error, for work that takes long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5
_LINE_EVERY_SECONDS = 5


class Stages:
    """Shows the progress of each stage of some work, once the work has gone on for a while.

    A terminal gets a bar. Anything else gets a line every few seconds.
    """

    def __init__(self) -> None:
        self._show_from: float | None = None
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def show(self, label: str, done: int, total: int) -> None:
        self._show_from = self._show_from or time.monotonic() + _QUIET_SECONDS
        if time.monotonic() < self._show_from or sys.stderr is None:
            return
        if not sys.stderr.isatty():
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr)
            self._show_from = time.monotonic() + _LINE_EVERY_SECONDS
            return
        self._bar = self._bar or _start_bar()
        self._bar.update(self._bar.task_ids[0], description=label, completed=done, total=total)

    def upgrading(self, done: int, total: int) -> None:
        """Shows a store's upgrade, and clears the bar at its end for the command's own output."""
        self.show("Upgrading the store", done, total) if done < total else self.clear()

    def clear(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.stop()


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        stages.show(label, done, total)

    with Stages() as stages:
        stages.show(label, 0, total)
        yield advance


def _start_bar() -> "Progress":
    from morse_tui.cli.output import styled  # noqa: PLC0415 - piped output is spared Rich

    return styled.start_progress_bar()
