"""Starts morse's processes cheaply, by forking them from one that has done the imports.

Imports are nearly all of a command's cost. A forked process has its own id, environment, folder,
streams, signals and exit code. Unlike a fresh one, it starts with all of morse in memory, and its
parent is the forker and not the test.
"""

import atexit
import functools
import io
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from pathlib import Path
from subprocess import DEVNULL, PIPE

_PYTHON = [sys.executable, "-P"]
_LOCALE = "C.UTF-8"
_STREAMS = ("stdin", "stdout", "stderr")
_forker_lock = threading.Lock()


def start(command, *, env, cwd=None, fresh=False, **options):
    """Starts a process as `Popen` does. It is forked, unless it must be or is asked to be fresh."""
    if fresh or not _can_fork(command, env, options):
        return subprocess.Popen(command, env=env, cwd=cwd, **options)
    return ForkedProcess(command, env, cwd or os.getcwd(), **options)


def _can_fork(command, env, options):
    """Returns false for anything that takes effect as Python starts or as a library is imported."""
    streams = [options.get(name) for name in _STREAMS]
    return (
        list(command[:2]) == _PYTHON
        and options.keys() <= {*_STREAMS, "text"}
        and not any(name.startswith(("PYTHON", "LC_")) or name == "TZ" for name in env)
        and env.get("LANG", _LOCALE) == _LOCALE
        and subprocess.STDOUT not in streams
        and not any(isinstance(stream, int) and os.isatty(stream) for stream in streams)
    )


@functools.cache
def _forker():
    """Starts the forker, and returns the socket that takes its requests."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [*_PYTHON, Path(__file__).with_name("forker.py")],
            env={"PATH": os.defpath, "LANG": _LOCALE},
            stdin=theirs,
            stdout=DEVNULL,
        )
    atexit.register(process.wait)
    atexit.register(ours.close)  # runs first, and ends the forker
    return ours


class ForkedProcess:
    """The part of `Popen` that the tests use, for a process that is the forker's child."""

    def __init__(self, command, env, cwd, *, text=False, **streams):
        self.args, self.returncode = command, None
        self._text, self._lock, self._outputs = text, threading.Lock(), None
        self._channel, their_channel = Pipe()
        with their_channel, ExitStack() as theirs:
            descriptors = [self._connect(name, streams.get(name), theirs) for name in _STREAMS]
            with _forker_lock:
                socket.send_fds(_forker(), [b"."], [their_channel.fileno(), *descriptors])
        arguments = [os.fsdecode(word) for word in command[len(_PYTHON) :]]
        self._channel.send((arguments, {k: os.fsdecode(v) for k, v in env.items()}, str(cwd)))
        self.pid = self._channel.recv()

    def _connect(self, name, given, closing):
        """Sets our end of a standard stream, and returns the descriptor of the process's end."""
        setattr(self, name, None)
        if given is None:
            return _STREAMS.index(name)
        if given == DEVNULL:
            theirs = os.open(os.devnull, os.O_RDWR)
        elif given == PIPE:
            reading, writing = os.pipe()
            if name == "stdin":
                ours, theirs = os.fdopen(writing, "wb"), reading
            else:
                ours, theirs = os.fdopen(reading, "rb"), writing
            setattr(self, name, io.TextIOWrapper(ours, write_through=True) if self._text else ours)
        else:
            return given if isinstance(given, int) else given.fileno()
        closing.callback(os.close, theirs)
        return theirs

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for stream in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(BrokenPipeError):
                stream.close()
        self.wait()

    def poll(self):
        # A thread that holds the lock is waiting for the exit code, and will set it.
        if self._lock.acquire(blocking=False):
            try:
                self._receive_exit_code(0)
            finally:
                self._lock.release()
        return self.returncode

    def wait(self, timeout=None):
        with self._lock:
            self._receive_exit_code(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _receive_exit_code(self, timeout):
        if self.returncode is None and self._channel.poll(timeout):
            with self._channel:
                self.returncode = self._channel.recv()

    def communicate(self, input=None, timeout=None):
        if self._outputs is None:
            self._outputs = [_in_a_thread(_read_all, one) for one in (self.stdout, self.stderr)]
            self._input = _in_a_thread(_write_all, self.stdin, input)
        self.wait(timeout)
        self._input.result(timeout)  # Python can fail if two threads close a stream at once
        return tuple(output.result(timeout) for output in self._outputs)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _in_a_thread(function, *arguments):
    """Returns a future. The thread is a daemon, so that a stuck pipe cannot hold up the exit."""
    future = Future()

    def work():
        try:
            future.set_result(function(*arguments))
        except (OSError, ValueError) as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _read_all(stream):
    if stream is None:
        return None
    with stream:
        return stream.read()


def _write_all(stream, data):
    if stream:
        with suppress(BrokenPipeError), stream:
            if data:
                stream.write(data)
