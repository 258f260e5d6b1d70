"""The process that imports morse once, and then forks a copy of itself for each command.

Its standard input is a socket. Each byte on it comes with four descriptors: a channel, and the new
process's standard streams. The new process reads its command from the channel, and the forker
writes the process's id there, and later its exit code. `processes.py` is the other end.
"""

import atexit
import gc
import importlib
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import anyio

_PACKAGES = ("morse_core", "morse_tui.cli")
_IMPORTED_ON_FIRST_USE = (
    *("filelock", "json5", "psutil", "tomlkit", "toon_format", "yaml"),
    *("concurrent.futures.thread", "uvicorn.lifespan.on", "uvicorn.protocols.http.auto"),
    *("uvicorn.protocols.websockets.auto", "rich.markdown", "rich.table"),
)


def _import_morse():
    gc.disable()
    for package in map(importlib.import_module, _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    for name in _IMPORTED_ON_FIRST_USE:
        importlib.import_module(name)
    anyio.run(anyio.sleep, 0)  # imports its back end
    gc.freeze()  # or each child's first collection would copy all of this memory
    gc.enable()


def _fork_on_request():
    """Returns only in a child, with the descriptors that came with the request."""
    channels = {}
    woken, wake = socket.socketpair()
    with socket.socket(fileno=os.dup(0)) as requests, woken, wake:
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            if woken in select.select([requests, woken], [], [])[0]:
                woken.recv(4096)
                _report_exits(channels)
                continue
            _, descriptors, _, _ = socket.recv_fds(requests, 1, 4)
            if not descriptors:  # the tests have ended
                for pid in channels:
                    os.kill(pid, signal.SIGKILL)
                os._exit(0)
            channel, streams = Connection(descriptors[0]), descriptors[1:]
            if not (pid := os.fork()):
                break
            for stream in streams:
                os.close(stream)
            channels[pid] = channel
            with suppress(OSError):  # the test has stopped listening
                channel.send(pid)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
    for other in channels.values():
        other.close()
    return channel, streams


def _report_exits(channels):
    while channels:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        with channels.pop(pid) as channel, suppress(OSError):
            channel.send(os.waitstatus_to_exitcode(status))


def _adopt_streams(streams):
    """Opens the standard streams anew, since Python's own remember what kind of file they were."""
    for number, (name, stream) in enumerate(
        zip(("stdin", "stdout", "stderr"), streams, strict=True)
    ):
        os.dup2(stream, number)
        os.close(stream)
        old = getattr(sys, name)
        buffering = 1 if name == "stderr" else -1
        new = open(number, old.mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)


def _run(arguments):
    """Runs what follows `python -P` in a command, and returns what it gave to `sys.exit`."""
    try:
        if arguments[0] == "-m":
            sys.argv[:] = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv[:] = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as ending:
        return ending.code or 0
    return 0


def main():
    quick_exit_code = None

    @atexit.register  # first, so that it runs after every other handler and thread has ended
    def skip_teardown():
        """Exits without freeing every module, which costs more than most commands do."""
        if isinstance(quick_exit_code, int):
            with suppress(OSError, ValueError):  # Python's own exit then reports the failure
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(quick_exit_code)

    _import_morse()
    channel, streams = _fork_on_request()
    _adopt_streams(streams)
    with channel:
        arguments, env, folder = channel.recv()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    code = _run(arguments)
    # Tests of a server check what it says as it ends, so a server ends in Python's own way.
    quick_exit_code = None if {"mcp", "serve"} & {*arguments} else code
    sys.exit(code)


if __name__ == "__main__":
    main()
