"""Wakes another process, and tells whether it is still there.

Each bell is a FIFO beside the store, and a ring writes a session's number to it.

A FIFO with no reader refuses to open, which shows that its owner has died, even across a sandbox's
process namespace. Where there is no FIFO, the poll is quicker and the process table is asked.
"""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from morse_core.store.engines.bell import POLL_SECONDS, SERVER_GRACE_SECONDS, Bell, bell_of
from morse_core.system.processes import is_running, this_boot

_POLL_SECONDS_WITHOUT_FIFO = 0.25
_SERVER_PREFIX = "s"
_NONBLOCK = getattr(os, "O_NONBLOCK", 0)


class Doorbell(Bell):
    def __init__(self, folder: Path, *, of_server: bool) -> None:
        super().__init__(_SERVER_PREFIX * of_server + os.urandom(8).hex())
        self._path = folder / self.name
        self._descriptors: list[int] = []

    @property
    def poll_seconds(self) -> float:
        return POLL_SECONDS if self._descriptors else _POLL_SECONDS_WITHOUT_FIFO

    def open(self) -> None:
        """Creates the FIFO, or creates it again if somebody removed it."""
        if (self._descriptors and os.path.exists(self._path)) or not hasattr(os, "mkfifo"):
            return
        self.close()
        # Under its real name the FIFO must have a reader, or a probe would take us for dead.
        draft = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            os.mkfifo(draft, 0o600)
            self._descriptors.append(os.open(draft, os.O_RDONLY | _NONBLOCK))
            # With no writer of our own, the FIFO would read as ended after each ring.
            self._descriptors.append(os.open(draft, os.O_WRONLY | _NONBLOCK))
            os.rename(draft, self._path)
        except OSError:
            self.close()
        else:
            self.loop.add_reader(self._descriptors[0], self._read_rings)

    def beat(self) -> None:
        """Also touches a server's FIFO, whose time then shows when the server was last alive."""
        super().beat()
        if self.name.startswith(_SERVER_PREFIX):
            with suppress(OSError):
                os.utime(self._path)

    def close(self, *, remove: bool = True) -> None:
        if self._descriptors:
            self.loop.remove_reader(self._descriptors[0])
        while self._descriptors:
            os.close(self._descriptors.pop())
        for path in (self._path, self._path.with_suffix(".new")) if remove else ():
            _unlink(path)

    def _read_rings(self) -> None:
        with suppress(BlockingIOError):
            numbers = os.read(self._descriptors[0], 65536).decode("latin-1").split()
            self.was_restored |= "0" in numbers
            self.wake(f"{self.name}.{number}" for number in numbers)


class Probe:
    """Implements `Liveness` for one transaction, probing each doorbell only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._answers: dict[str, bool] = {}

    @property
    def boot(self) -> str:
        return this_boot()

    def is_alive(self, session_id: str, pid: int, started: float) -> bool:
        bell = bell_of(session_id)
        if bell not in self._answers:
            has_reader = _has_reader(self._folder, bell)
            is_alive = is_running(pid, started) if has_reader is None else has_reader
            self._answers[bell] = is_alive or self._is_restarting(bell)
        return self._answers[bell] and not self.has_left(session_id)

    def has_left(self, session_id: str) -> bool:
        return os.access(f"{self._folder}/{session_id}.left", os.F_OK)

    def _is_restarting(self, bell: str) -> bool:
        """Returns whether the bell is that of a server that died within its grace period."""
        with suppress(OSError):
            age = time.time() - os.stat(self._folder / bell).st_mtime
            return bell.startswith(_SERVER_PREFIX) and abs(age) < SERVER_GRACE_SECONDS
        return False


def folder_for(store: Path) -> Path:
    return store.with_name(f"{store.name}-bells")


def ring(folder: Path, session_ids: Iterable[str]) -> None:
    numbers: defaultdict[str, list[str]] = defaultdict(list)
    for session_id in dict.fromkeys(session_ids):
        bell, _, number = session_id.partition(".")
        numbers[bell].append(number)
    for bell, its_numbers in numbers.items():
        with suppress(OSError):
            descriptor = _open(folder, bell)
            try:
                os.write(descriptor, f"{' '.join(its_numbers)} ".encode())
            finally:
                os.close(descriptor)


def ring_all(folder: Path) -> None:
    """Tells every connection that the store was restored, and has lost its sessions."""
    ring(folder, [f"{path.name}.0" for path in folder.glob("*") if not path.suffix])


def mark_left(folder: Path, session_id: str) -> None:
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / f"{session_id}.left").touch(mode=0o600)


def remove_mark(folder: Path, session_id: str) -> None:
    _unlink(folder / f"{session_id}.left")


def remove_if_dead(folder: Path, bell: str) -> None:
    if _has_reader(folder, bell) is False:
        _unlink(folder / bell)


def _has_reader(folder: Path, bell: str) -> bool | None:
    """Returns whether a process reads the FIFO, or `None` if it is missing or forbidden."""
    try:
        os.close(_open(folder, bell))
    except OSError as error:
        return False if error.errno == errno.ENXIO else None
    return True


def _open(folder: Path, bell: str) -> int:
    return os.open(f"{folder}/{bell}", os.O_WRONLY | _NONBLOCK)


def _unlink(path: Path) -> None:
    with suppress(OSError):
        os.unlink(path)
