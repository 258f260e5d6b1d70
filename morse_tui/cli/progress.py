"""A progress bar on standard error, for work that takes long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5
_LINE_EVERY_SECONDS = 5


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done. With no terminal, it prints a few lines."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    due = time.monotonic() + _QUIET_SECONDS

    def advance(amount: int) -> None:
        nonlocal due
        bar.advance(task, amount)
        if time.monotonic() < due:
            return
        if console.is_terminal:
            bar.start()
        else:
            print(f"{label}: {bar.tasks[0].completed:,.0f} of {total:,}", file=sys.stderr)
            due = time.monotonic() + _LINE_EVERY_SECONDS

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
