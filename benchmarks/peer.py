"""Times hcom, the fastest peer that runs here, from `hcom send` to a blocked `hcom listen`.

Its figure includes starting the sender, which is how hcom is used. Run as a script, this is the
part that goes inside a network namespace with only loopback.
"""

import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

VERSION = "0.7.31"
_ROUNDS = 30


def measure(scratch: Path) -> dict[str, float]:
    home, venv = scratch / "home", scratch / "venv"
    home.mkdir()
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/pip", "install", "--quiet", "--only-binary=:all:", f"hcom=={VERSION}"]
    subprocess.run(install, check=True, capture_output=True)
    isolated = ["unshare", "--net", "--map-root-user", sys.executable, "-I", __file__]
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": home, "HCOM_DIR": home / "hcom"}
    timed = subprocess.run(
        [*isolated, venv / "bin/hcom"], env=env, cwd=home, check=True, capture_output=True
    )
    return {"hcom_wake_ms": float(timed.stdout)}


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
    print(statistics.median(_wake_ms(sys.argv[1], number) for number in range(_ROUNDS)))
