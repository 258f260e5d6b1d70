"""A pseudo-terminal for the real commands."""

import os
import pty
import select
import threading
from contextlib import contextmanager

from tests.support import PATIENCE


@contextmanager
def terminal(room, *words, popen=None, **env):
    """Yields the process, `until` and `press`.

    Output is read all the time, as a terminal does, or the process would block on a full buffer.
    """
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "36"} | env
    process = room.start(*words, popen=streams | (popen or {}), **env)
    output, pressed_at = bytearray(), 0
    grown, closing = threading.Condition(), threading.Event()

    def read():
        while not closing.is_set():
            if select.select([ours], [], [], 0.05)[0]:
                with grown:
                    output.extend(os.read(ours, 1 << 16))
                    grown.notify()

    def until(text):
        """Only what was written since the last `press` counts. Returns all the output."""
        with grown:
            is_shown = grown.wait_for(lambda: text.encode() in output[pressed_at:], PATIENCE)
            assert is_shown, output[-2000:]
            return output.decode(errors="replace")

    def press(keys):
        nonlocal pressed_at
        pressed_at = len(output)
        os.write(ours, keys.encode(errors="surrogateescape"))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield process, until, press
    finally:
        closing.set()
        reader.join()
        os.close(ours)
        os.close(theirs)
