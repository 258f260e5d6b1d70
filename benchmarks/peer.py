"""Times hcom, the fastest peer that runs here, from `hcom send` to a blocked `hcom listen`.

Its figure includes starting the sender, which is how hcom is used. Run as a script, this is the
part that goes inside a network namespace with only loopback. It times one wake for each line read.
"""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress

VERSION = "0.7.31"
_ROUNDS = 60


def measure(room) -> dict[str, float]:
    from benchmarks.timing import NotMeasuredError, medians, wake_ms

    home, venv = room.folder / "home", room.folder / "venv"
    home.mkdir()
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/pip", "install", "--quiet", "--only-binary=:all:", f"hcom=={VERSION}"]
    if (installed := subprocess.run(install, capture_output=True, text=True)).returncode:
        raise NotMeasuredError(f"hcom could not be installed. {installed.stderr}")
    isolated = ["unshare", "--net", "--map-root-user", sys.executable, "-I", __file__]
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": home, "HCOM_DIR": home / "hcom"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    asker, expert = room.join("asker", "expert")
    with subprocess.Popen([*isolated, venv / "bin/hcom"], env=env, cwd=home, **pipes) as timer:

        def hcom_ms() -> float:
            with suppress(BrokenPipeError):
                os.write(timer.stdin.fileno(), b"\n")
            if not (timed := timer.stdout.readline()):
                raise NotMeasuredError("hcom did not run in a network namespace of its own.")
            return float(timed)

        trials = {
            "hcom_wake_ms": hcom_ms,
            "wake_beside_hcom_ms": lambda: wake_ms(asker, expert, "expert"),
        }
        return medians(_ROUNDS, trials)


def _wake_ms(hcom: str, number: int) -> float:
    listen = [hcom, "listen", "30", "--name", "expert", "--json"]
    with subprocess.Popen(listen, stdout=subprocess.PIPE) as listener:
        time.sleep(random.uniform(0.15, 0.35))
        began, text = time.perf_counter(), f"question {number}"
        send = [hcom, "send", "@expert", "--from", "asker", "--", text]
        with subprocess.Popen(send, stdout=subprocess.DEVNULL):
            assert text.encode() in listener.stdout.readline()
            return (time.perf_counter() - began) * 1000


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run([sys.argv[1], "start", "--as", "expert"], check=True, capture_output=True)
    for number, _ in enumerate(sys.stdin):
        print(_wake_ms(sys.argv[1], number), flush=True)
