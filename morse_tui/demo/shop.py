"""The demo's throwaway repository, with a fleet file and a worktree for each agent that codes."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from morse_core.config.location import FLEET_FILE
from morse_core.config.settings import Settings
from morse_core.git import checkouts
from morse_core.git.program import Git
from morse_core.git.repository import Repository
from morse_core.text import quoted
from morse_core.work import commands
from morse_tui.demo import code

GIT_ENVIRON = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "morse demo" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "demo@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}
"""These keep git from the person's configuration, as does the demo's own `HOME`."""
_CONFLICT_MARKER = re.compile(r"^(?:<{7} .*|={7}|>{7} .*)\n", re.MULTILINE)


class Checkout:
    """A folder in which a scripted agent writes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")

    def keep_both_sides(self, conflicts: Iterable[str]) -> None:
        self.write({name: _CONFLICT_MARKER.sub("", self._read(name)) for name in conflicts})

    def note_review(self, agent: str, review: str) -> None:
        """Adds a review to the agent's notes, which is all that a script can do about one."""
        name = f"notes/{agent}.md"
        self.write({name: f"{self._read(name)}## To do, from a review\n\n{quoted(review)}\n\n"})

    def _read(self, name: str) -> str:
        file = self.path / name
        return file.read_text(encoding="utf-8") if file.exists() else ""


def create(root: Path, environ: Mapping[str, str]) -> dict[str, Checkout]:
    """Makes the repository, and returns each agent's worktree. Raises if git cannot be used."""
    agents = "".join(f"\n[agents.{name}]\nworktree = true\n" for name in code.EDITS)
    Checkout(root).write(code.AT_FIRST | {FLEET_FILE: f'check = "{code.CHECK}"\n{agents}'})
    git = Git(root, environ)
    git.run("init", "--quiet", "--template=")
    git.run("symbolic-ref", "HEAD", "refs/heads/main")
    git.run("add", "--all")
    git.run("commit", "--quiet", "--message", "Open the shop")
    commands.approve(root, commands.read(root), Settings(environ))
    repository = Repository.at(root, environ)
    assert repository
    return {name: Checkout(checkouts.ensure(repository, name)[0].path) for name in code.EDITS}
