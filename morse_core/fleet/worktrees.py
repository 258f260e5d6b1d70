"""Makes an agent's git worktree. An existing worktree is used as it is, and none is deleted."""

import os
import subprocess
from pathlib import Path

from morse_core.config import location
from morse_core.config.settings import Settings, without_database_url
from morse_core.errors import InputError
from morse_core.text import one_line

FOLDER = ".morse/worktrees"


def path_of(root: Path, name: str) -> Path:
    return root / FOLDER / name


def ensure(root: Path, name: str, settings: Settings) -> str | None:
    """Makes the agent's worktree if it is missing. Returns a note for the person, or `None`."""
    path, branch = path_of(root, name), _branch(name)
    found = location.checkout(path)
    if found and found.top == path.resolve():
        if found.branch == branch:
            return None
        return f"its worktree is on {found.branch or 'no branch'}, and was left there"
    if location.checkout(root) is None:
        raise InputError(f"A worktree needs a git repository. Run `git init` in {root}.")
    if path.exists() and any(path.iterdir()):
        raise InputError(f"{path} is not a worktree, and is not empty. Move it away.")
    if not _has_revision(root, "HEAD", settings):
        raise InputError("A worktree needs a commit to start from. Make one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (ignore := path.parent / ".gitignore").exists():
        ignore.write_text("*\n")
    was_missing = not path.exists() and _forget_missing(root, name, settings)
    _git(root, add_arguments(root, name, settings), settings)
    return f"its worktree was missing, and was made again from {branch}" if was_missing else None


def add_arguments(root: Path, name: str, settings: Settings) -> list[str]:
    """Returns git's arguments for adding the agent's worktree, and its branch if that is new."""
    path, branch = str(path_of(root, name)), _branch(name)
    is_new = not _has_revision(root, f"refs/heads/{branch}", settings)
    return ["worktree", "add", "--quiet", *(["-b", branch, path] if is_new else [path, branch])]


def _branch(name: str) -> str:
    return f"morse/{name}"


def _forget_missing(root: Path, name: str, settings: Settings) -> bool:
    """Makes git forget a worktree whose folder is gone. Returns whether there was one.

    Refuses unless the worktree was on the agent's own branch, which still has its commits.
    """
    path = os.path.realpath(path_of(root, name))
    for record in _git(root, ["worktree", "list", "--porcelain"], settings).split("\n\n"):
        lines = record.splitlines()
        if f"worktree {path}" in lines:
            if f"branch refs/heads/{_branch(name)}" not in lines:
                raise InputError(
                    f"The worktree {path} is missing, and was not on {_branch(name)}. "
                    "Put it back, or give it up with `git worktree prune`."
                )
            _git(root, ["worktree", "remove", path], settings)
            return True
    return False


def _has_revision(root: Path, revision: str, settings: Settings) -> bool:
    return _run(root, ["rev-parse", "--quiet", "--verify", revision], settings).returncode != 1


def _git(root: Path, words: list[str], settings: Settings) -> str:
    done = _run(root, words, settings)
    if done.returncode:
        raise InputError(f"git said: {one_line(os.fsdecode(done.stderr).strip())}")
    return os.fsdecode(done.stdout)


def _run(root: Path, words: list[str], settings: Settings) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", *words],
            cwd=root,
            env=without_database_url(settings.environ),  # git runs the repository's hooks
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("A worktree needs git, which is not on the PATH. Install it.") from None
