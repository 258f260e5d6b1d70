"""The locks that keep two commands from starting or ending the same agent at once."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from morse_core.config.settings import make_private_folder
from morse_core.errors import MorseError
from morse_core.fleet import processes
from morse_core.fleet.tmux import Server

_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.05


def on_windows(server: Server) -> AbstractAsyncContextManager[None]:
    """Returns the lock to hold from listing windows to changing them, so no agent starts twice."""
    return _held(server.folder / "lock", _PATIENCE_SECONDS)


def on_worktree(server: Server, name: str) -> AbstractAsyncContextManager[None]:
    """Returns the lock to hold while an agent's worktree is prepared. Take it before `on_windows`.

    `setup` may run for minutes, during which `on_windows` would keep every other command waiting.
    """
    return _held(server.agent_file(name, "lock"), math.inf)


def is_starting(server: Server, name: str) -> bool:
    """Returns whether some `up` holds the agent's `on_worktree`."""
    try:
        with FileLock(server.agent_file(name, "lock"), mode=0o600, blocking=False):
            return False
    except Timeout:
        return True


@asynccontextmanager
async def _held(path: Path, patience: float) -> AsyncIterator[None]:
    """Holds a lock file, with a record beside it that names this process to whoever waits."""
    make_private_folder(path.parent)
    lock, holder = FileLock(path, mode=0o600, blocking=False), path.with_suffix(".holder")
    give_up_at = time.monotonic() + patience
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            _check_is_worth_waiting(processes.running(holder), give_up_at)
            await asyncio.sleep(_POLL_SECONDS)
    try:
        processes.record(holder, "morse", os.getpid())
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


def _check_is_worth_waiting(holder: processes.Record | None, give_up_at: float) -> None:
    other = "Another `morse up` or `down`" + (f" (pid {holder.pid})" if holder else "")
    with suppress(psutil.Error):
        if holder and psutil.Process(holder.pid).status() == psutil.STATUS_STOPPED:
            raise MorseError(
                f"{other} was suspended while it changed this fleet. Resume it with `fg` in its "
                f"terminal, or end it with `kill -9 {holder.pid}`. Then try again."
            )
    if time.monotonic() > give_up_at:
        raise MorseError(
            f"{other} has been changing this fleet for over {_PATIENCE_SECONDS:g} s. "
            "End it, or try again later."
        )
