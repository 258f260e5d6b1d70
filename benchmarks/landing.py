"""`done` and `land` beside the same git steps by hand, with 20,000 files and 16 worktrees."""

import itertools
import json
import subprocess
from pathlib import Path

from benchmarks.scale import scaled
from benchmarks.timing import Figures, medians, milliseconds
from morse_core.config.location import FLEET_FILE
from morse_core.git import checkouts
from morse_core.git.repository import Repository
from tests.support import Room

FILES = 20_000
WORKTREES = 16
_CHANGED_FILES = 5
_ROUNDS = 11
_CHECK = "true"


def measure(room: Room) -> Figures:
    """One agent's work is timed. Each of the others has a finished task that awaits review."""
    shop = _Shop(room)
    for name in list(shop.trees)[1:]:
        shop.done(name)
    trials = {
        "land_command_start_ms": shop.start,
        "done_ms": lambda: shop.done("agent0"),
        "land_ms": shop.land,
        "done_by_hand_ms": shop.done_by_hand,
        "land_by_hand_ms": shop.land_by_hand,
    }
    for trial in trials.values():  # the first `land` also makes the scratch worktree
        trial()
    figures = medians(_ROUNDS, trials)
    start = figures["land_command_start_ms"]
    return figures | {f"{n}_less_start_ms": figures[f"{n}_ms"] - start for n in ("done", "land")}


class _Shop:
    """The repository, and the steps that are timed in it. Each step returns its milliseconds."""

    def __init__(self, room: Room) -> None:
        self.room, self.root = room, room.folder.resolve() / "shop"
        self.by_hand, self.edits, self.task = room.folder / "by-hand", itertools.count(), ""
        (room.folder / ".gitconfig").write_text("[user]\nname = Person\nemail = p@example.com\n")
        self.git(room.folder, "init", "--initial-branch=main", "shop")
        self.git(self.root, "fast-import", given=_first_commit(scaled(FILES)))
        self.git(self.root, "reset", "--hard")
        self.git(self.root, "worktree", "add", "--detach", str(self.by_hand))
        repository = Repository.at(self.root, room.env)
        assert repository
        names = [f"agent{number}" for number in range(WORKTREES)]
        self.trees = {name: checkouts.ensure(repository, name)[0].path for name in names}
        (self.root / FLEET_FILE).write_text(f'check = "{_CHECK}"\n')
        for name in names:
            self.morse("register", agent=name)

    def git(self, folder: Path, *words: str, given: bytes = b"") -> str:
        command, env = ["git", *words], self.room.env
        done = subprocess.run(command, cwd=folder, env=env, input=given, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def morse(self, *words: str, agent: str | None = None, fresh: bool = False) -> str:
        folder = self.trees[agent] if agent else self.root
        done = self.room.run(*words, "--json", agent=agent, cwd=folder, fresh=fresh)
        assert done.returncode == 0, done.stderr
        return str(done.stdout)

    def edit(self, name: str) -> None:
        for number in itertools.islice(self.edits, _CHANGED_FILES):
            file = self.trees[name] / _path(number)
            file.parent.mkdir(exist_ok=True)
            file.write_text(f"edit {number}\n")

    def start(self) -> float:
        """Times a command that opens the room and starts no git."""
        return milliseconds(lambda: self.morse("task", "list", agent="agent0", fresh=True))

    def done(self, name: str) -> float:
        self.task = str(json.loads(self.morse("task", "add", "job", "--to", name))["task"]["id"])
        self.morse("task", "take", self.task, agent=name)
        self.edit(name)
        return milliseconds(lambda: self.morse("task", "done", self.task, agent=name, fresh=True))

    def land(self) -> float:
        before = self.git(self.root, "rev-parse", "main")
        took = milliseconds(lambda: self.morse("land", self.task, "--yes", fresh=True))
        assert self.git(self.root, "rev-parse", "main^") == before
        return took

    def done_by_hand(self) -> float:
        def steps() -> None:
            self.git(self.trees["agent0"], "add", "--all")
            self.git(self.trees["agent0"], "commit", "--quiet", "--message", "job")

        self.edit("agent0")
        return milliseconds(steps)

    def land_by_hand(self) -> float:
        def steps() -> None:
            self.git(self.by_hand, "checkout", "--quiet", "--force", "--detach", "main")
            self.git(self.by_hand, "clean", "-qffdx")
            self.git(self.by_hand, "merge", "--quiet", "--no-ff", "--no-edit", "morse/agent0")
            subprocess.run(["/bin/sh", "-c", _CHECK], cwd=self.by_hand, check=True)
            merged = self.git(self.by_hand, "rev-parse", "HEAD")
            self.git(self.root, "merge", "--quiet", "--ff-only", merged)

        return milliseconds(steps)


def _path(number: int) -> str:
    return f"part{number % 200}/file{number}.py"


def _first_commit(count: int) -> bytes:
    """Returns the input with which `git fast-import` makes a commit of that many files."""
    head = "commit refs/heads/main\ncommitter Person <p@example.com> 0 +0000\ndata 5\nfirst\n"
    files = (f"M 644 inline {_path(n)}\ndata <<END\nVALUE = {n}\nEND\n" for n in range(count))
    return (head + "".join(files)).encode()
