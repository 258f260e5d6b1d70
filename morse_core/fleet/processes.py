"""Records the processes of a fleet, so that they are found and ended even when tmux cannot help."""

from pathlib import Path
from typing import NamedTuple

from morse_core import lazy
from morse_core.harnesses.hooks import records
from morse_core.system.processes import this_boot, this_host


class Record(NamedTuple):
    label: str
    """An agent's name, or the path of a tmux server's socket."""
    pid: int
    identity: str
    """What tells the process from a later one with the same id, or from another machine's."""


def record(path: Path, label: str, pid: int) -> None:
    if identity := _identity(pid):
        records.save(path, Record(label, pid, identity))


def running(path: Path) -> Record | None:
    """Returns the record in a file, if its process still runs."""
    found = records.load(path, Record)
    return found if found and found.identity == _identity(found.pid) else None


def _identity(pid: int) -> str | None:
    """Returns when and where a process started, or `None` if it has ended."""
    psutil = lazy.psutil
    try:
        # On Linux a start time moves when the clock is set, and the boot's time moves with it.
        since = psutil.boot_time() if psutil.LINUX else 0
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return f"{this_host()} {this_boot()} {process.create_time() - since:.2f}"
    except psutil.Error:
        return None
