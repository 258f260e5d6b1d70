"""Identifies this machine and its boot, and tells whether a process still runs."""

import os
import sys
from functools import cache

from morse_core import lazy


@cache
def this_host() -> str:
    """Returns the machine's name and, on Linux, its process namespace.

    A process id means something only to processes for which this value is the same.
    """
    namespace = "/proc/self/ns/pid"
    return f"{os.uname().nodename} {os.readlink(namespace) if os.path.islink(namespace) else ''}"


def is_running(pid: int, started: float) -> bool:
    """Returns whether the process that had this id at the time `started` still runs."""
    try:
        process = lazy.psutil.Process(pid)
        is_zombie = process.status() == lazy.psutil.STATUS_ZOMBIE
        # A process born after the session began has only inherited the number.
        return not is_zombie and process.create_time() < started + 2
    except lazy.psutil.NoSuchProcess:
        return False
    except (lazy.psutil.AccessDenied, OSError):
        return True  # not knowing must never hand a live agent's name and mail to another


@cache
def this_boot() -> str:
    """Returns an id that differs each time the machine is started."""
    if sys.platform == "darwin":  # where the time of the boot moves when the clock is corrected
        return _sysctl(b"kern.bootsessionuuid")
    try:
        with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
            return file.read().strip()
    except OSError:
        return str(lazy.psutil.boot_time())


def _sysctl(name: bytes) -> str:
    ctypes = lazy.ctypes
    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    ctypes.CDLL(None).sysctlbyname(name, value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value.decode()
