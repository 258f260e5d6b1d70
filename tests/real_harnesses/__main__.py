"""`make test-harnesses`: installs the harnesses from npm, then tests them with no network.

Arguments go to pytest. $HARNESS_FOLDER names another folder to install into, and $HARNESSES
the only harnesses to install.
"""

import os
import subprocess
import sys
from pathlib import Path

from morse_core.harnesses import adapters
from morse_core.harnesses.info import dotted

HERE = Path(__file__).parent
NODE = "22.24.0"
"""Installed beside the harnesses, because Pi needs a newer one than many machines have."""


def install(folder: Path) -> None:
    """Their install scripts are needed: two of them put the program itself in place."""
    names = os.environ.get("HARNESSES", "").replace(",", " ").split() or adapters.NAMES
    wanted = {h.package: dotted(h.verified) for h in map(adapters.find, names)}
    wanted["node"] = NODE
    missing = [
        f"{package}@{version}"
        for package, version in wanted.items()
        if not (manifest := folder / "node_modules" / package / "package.json").exists()
        or f'"version": "{version}"' not in manifest.read_text()
    ]
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        npm = ["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund"]
        subprocess.run([*npm, "--save-exact", *missing], check=True)


def main() -> int:
    folder = Path(os.environ.get("HARNESS_FOLDER") or HERE.parents[1] / ".scratch/harnesses")
    install(folder)
    only_loopback = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    only_loopback += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    pytest = [sys.executable, "-m", "pytest", str(HERE), "-v", "--timeout=600", *sys.argv[1:]]
    environment = {"PATH": os.environ["PATH"], "HARNESS_FOLDER": str(folder.absolute())}
    return subprocess.run([*only_loopback, *pytest], env=environment).returncode


sys.exit(main())
