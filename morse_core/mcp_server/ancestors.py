"""Tells whether the harness that started this server has quit or was killed.

A harness that quits ends its server first, with a signal or by closing its input. The pipes of a
killed harness close only because it has died.
"""

from contextlib import suppress

import psutil

from morse_core.config.settings import Settings
from morse_core.harnesses.hooks.ownership import SHELLS

_LAUNCHERS = (*SHELLS, "uv", "uvx", "pipx", "poetry", "pdm", "hatch", "timeout")


class Ancestors:
    """The processes above this server, noted at its start because a death breaks the chain."""

    def __init__(self, settings: Settings) -> None:
        parents, names = [], []
        with suppress(psutil.Error):  # the process table may be hidden
            for parent in psutil.Process().parents():
                names.append(parent.name())
                parents.append(parent)
        count = next((n for n, name in enumerate(names, 1) if name not in _LAUNCHERS), len(names))
        self._own = parents[:count]
        """The harness, and any launchers between it and this server."""
        joined = settings.get("MORSE_HARNESS_PID")
        self._wrapper = [parent for parent in parents[count:] if str(parent.pid) == joined]
        """The process that `morse join` became, if that started the harness as its child."""

    def were_killed(self, *, was_signalled: bool) -> bool:
        """Returns whether the harness was killed. Ask as soon as the connection ends."""
        has_harness_ended = any(map(_has_ended, self._own))
        has_wrapper_ended = any(map(_has_ended, self._wrapper))
        if was_signalled:  # a harness that has lost its wrapper shuts down as if it had quit
            return has_wrapper_ended and not has_harness_ended
        return has_harness_ended or has_wrapper_ended


def _has_ended(process: psutil.Process) -> bool:
    """Returns true also for a process that is still dying.

    Its pipes close before it becomes a zombie and loses its children, but after its memory is gone.
    """
    try:
        return not process.is_running() or process.memory_info().vms == 0
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False
