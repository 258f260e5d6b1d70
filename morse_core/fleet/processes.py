"""Records the processes of a fleet, so that they are found and ended even when tmux cannot help."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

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


class Family:
    """A terminal's program, with its process group and all their descendants.

    A member is remembered, because it stops being a descendant when its parent ends.
    """

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self.members: set[psutil.Process] = set()

    def send_signal(self, number: int) -> None:
        """Signals every member, since some launchers pass no signal on."""
        for member in self.members:
            with suppress(psutil.Error):
                member.send_signal(number)

    def update(self, table: dict[psutil.Process, tuple[int, int]]) -> None:
        """Drops the members that have ended, and adds those that have been started."""
        found = {p for p, (_, group) in table.items() if group == self._leader or p in self.members}
        self.members = set()
        while found:
            self.members |= found
            parents = {process.pid for process in found}
            found = {p for p, (parent, _) in table.items() if parent in parents} - self.members


def update(families: Iterable[Family]) -> None:
    """Brings the families up to date from one reading of the process table."""
    table = {}
    for process in psutil.process_iter(["status", "ppid"]):
        if process.info["status"] != psutil.STATUS_ZOMBIE and process.pid != os.getpid():
            with suppress(OSError):
                table[process] = (process.info["ppid"], os.getpgid(process.pid))
    for family in families:
        family.update(table)


def _identity(pid: int) -> str | None:
    """Returns when and where a process started, or `None` if it has ended."""
    try:
        # On Linux a start time moves when the clock is set, and the boot's time moves with it.
        since = psutil.boot_time() if psutil.LINUX else 0
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return f"{this_host()} {this_boot()} {process.create_time() - since:.2f}"
    except psutil.Error:
        return None
