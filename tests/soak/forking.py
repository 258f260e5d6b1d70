"""Forks `morse mcp` from a process that has done its imports, which are most of a start's cost."""

import gc
import importlib
import itertools
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from morse_tui import cli
from tests.support import Server, eventually

_HEAVY_MODULES = ("morse_core.mcp_server.server", "morse_core.service.remote.room")
_HEAVY_LOCAL_MODULES = ("morse_core.mcp_server.sdk", "morse_core.service.direct.room")


class Forker:
    def __init__(self, room):
        self.room, self.servers, self.lock = room, {}, threading.Lock()
        self.socket, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        env = room.env | {"PYTHONPATH": str(Path(__file__).parents[2])}
        with theirs:
            self.parent = subprocess.Popen(
                [sys.executable, "-m", __name__],
                env=env,
                cwd=room.folder,
                stdin=theirs,
                stdout=subprocess.PIPE,
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for server in self.servers.values():
            server.kill()
        with self.socket, self.parent:
            self.parent.kill()

    def spawn(self, name):
        """As `Room.spawn`. The name's last server must have ended."""
        with self.lock:
            self.servers[name] = _Server(self._fork(self.room.environment(name)))
        return self.servers[name]

    def _fork(self, env):
        (their_input, to_them), (from_them, their_output) = os.pipe(), os.pipe()
        socket.send_fds(self.socket, [json.dumps(env).encode()], [their_input, their_output])
        os.close(their_input)
        os.close(their_output)
        return _Process(int(self.socket.recv(64)), to_them, from_them)


class _Server(Server):
    def __init__(self, process):
        self.process, self.unrequested = process, queue.Queue()
        self._ids, self._pending = itertools.count(1), {}
        self._ended, self._last, self._lock = False, object(), threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()


class _Process:
    """What the soak needs of a `Popen`, for a process that is not our child."""

    def __init__(self, pid, to_it, from_it):
        self.pid, self._process = pid, psutil.Process(pid)
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")

    def poll(self):
        return None if self._process.is_running() else 0

    def wait(self, timeout=None):
        eventually(lambda: self.poll() is not None)

    def send_signal(self, number):
        with suppress(psutil.NoSuchProcess):  # psutil knows if the id has been used again
            self._process.send_signal(number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _fork_on_request():
    """Returns only in a child, with its environment and pipes in place."""
    gc.disable()
    for module in _HEAVY_MODULES + (() if "MORSE_URL" in os.environ else _HEAVY_LOCAL_MODULES):
        importlib.import_module(module)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that children are reaped as they end
    soak = os.getppid()
    with socket.socket(fileno=os.dup(0)) as requests:
        requests.settimeout(1)
        while True:
            try:
                env, pipes, _, _ = socket.recv_fds(requests, 65536, 2)
            except TimeoutError:
                if os.getppid() != soak:
                    sys.exit()
                continue
            if not (pid := os.fork()):
                break
            for pipe in pipes:
                os.close(pipe)
            requests.send(str(pid).encode())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for standard, pipe in enumerate(pipes):
        os.dup2(pipe, standard)
        os.close(pipe)
    os.environ.clear()
    os.environ.update(json.loads(env))


if __name__ == "__main__":
    _fork_on_request()
    sys.argv[1:] = ["mcp"]
    cli.main()
