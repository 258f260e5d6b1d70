"""Follows a terminal's program and its descendants, so that all of them can be ended."""

import os
from collections.abc import Iterable
from contextlib import suppress

import psutil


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
