"""A forked process behaves as a fresh one does, and a fresh one is given where it is needed."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import PATIENCE, Room, processes

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
REPORT = """
import atexit, os, sys
atexit.register(print, "at exit")
print(sys.argv[1:], os.getcwd(), sorted(os.environ.items()), sys.stdin.read())
print("to stderr", file=sys.stderr)
sys.exit(5)
"""


@pytest.fixture
def start(tmp_path):
    def start(code, *words, fresh=False, **env):
        (script := tmp_path / "script.py").write_text(code)
        command, env = [sys.executable, "-P", script, *words], {"LANG": "C.UTF-8", **env}
        return processes.start(command, env=env, cwd=tmp_path, fresh=fresh, text=True, **PIPES)

    return start


def test_a_forked_process_gets_and_gives_what_a_fresh_one_does(start):
    with start(REPORT, "é", A="1") as forked:
        said = forked.communicate("grüße", PATIENCE)
    with start(REPORT, "é", A="1", fresh=True) as fresh:
        assert said == fresh.communicate("grüße", PATIENCE)
    assert isinstance(forked, processes.ForkedProcess)
    assert (forked.returncode, fresh.returncode, said[1]) == (5, 5, "to stderr\n")


def test_a_crash_and_a_signal_show_in_the_exit_code(start):
    with start("1 / 0") as crashed:
        assert "ZeroDivisionError" in crashed.communicate(timeout=PATIENCE)[1]
    with start("input()") as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0)
        waiting.terminate()
        assert (crashed.returncode, waiting.wait(PATIENCE)) == (1, -signal.SIGTERM)


def test_a_setting_that_python_reads_at_its_start_gets_a_fresh_process(start):
    with start("", PYTHONUTF8="0") as process:
        assert isinstance(process, subprocess.Popen)


def test_a_room_as_the_benchmark_makes_it_starts_fresh_processes(tmp_path):
    with Room(tmp_path) as room:
        assert psutil.Process(room.spawn("api").process.pid).ppid() == os.getpid()
