"""Runs the `git` program, in a way that no file of an agent's can turn against the person."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from morse_core.config import environment
from morse_core.errors import InputError
from morse_core.text import one_line

_HOOK_EVENTS = (
    *("pre-merge-commit", "prepare-commit-msg", "commit-msg", "pre-commit", "post-commit"),
    *("post-merge", "post-checkout", "post-index-change", "reference-transaction"),
)
# Hook folders such as .husky are tracked, so whoever edits a worktree would choose what runs.
_SETTINGS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "commit.gpgSign=false"),
    # A newer git also runs hooks that its configuration names, whatever `core.hooksPath` says.
    *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS),
    *("merge.verifySignatures=false", "log.showSignature=false"),
    # These would stash, enter submodules, or touch more than the worktree and its branch.
    *("merge.autoStash=false", "submodule.recurse=false", "rerere.enabled=false"),
    *("gc.auto=0", "maintenance.auto=false", "core.quotePath=false"),
)
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",  # a replacement could show one commit and land another
    "GIT_OPTIONAL_LOCKS": "0",  # so that looking never gets in the way of the agent's own git
}
_FORBIDDEN = re.compile(
    "Read-only file system|Permission denied|Operation not permitted|insufficient permission"
)
_versions: dict[str | None, tuple[int, ...]] = {}


class GitError(InputError):
    """Git refused a command. The text quotes it."""

    @property
    def is_forbidden(self) -> bool:
        """Whether git could not write to the repository, as in a sandbox."""
        return bool(_FORBIDDEN.search(str(self)))


class Git(NamedTuple):
    """Git, pointed at one work tree."""

    folder: Path
    environ: Mapping[str, str]
    variables: Mapping[str, str] = {}
    lock: int | None = None
    """A locked descriptor that git inherits, so that the lock lasts as long as git does."""

    def with_variables(self, **variables: str) -> "Git":
        return self._replace(variables={**self.variables, **variables})

    def attempt(self, *words: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Runs a command with `given` as its input, and returns how it ended."""
        try:
            return subprocess.run(
                ["git", *(word for one in _SETTINGS for word in ("-c", one)), *words],
                cwd=self.folder,
                env=environment.for_program(self.environ) | _VARIABLES | dict(self.variables),
                input=given,
                capture_output=True,
                # A Ctrl-C or a kill that ends morse must not stop git half way through a change.
                start_new_session=True,
                pass_fds=() if self.lock is None else (self.lock,),
            )
        except FileNotFoundError:
            if not self.folder.is_dir():
                raise InputError(f"{self.folder} is gone. `morse up` makes it again.") from None
            raise InputError("This needs git, which is not on the PATH. Install it.") from None

    def output(self, *words: str, given: bytes = b"") -> bytes:
        """Runs a command, and returns what it printed. Raises `GitError` if it fails."""
        done = self.attempt(*words, given=given)
        if done.returncode:
            raise failure(words, done)
        return done.stdout

    def run(self, *words: str, given: bytes = b"") -> str:
        """Runs a command, and returns what it printed as text, less the last newline."""
        return os.fsdecode(self.output(*words, given=given)).removesuffix("\n")

    def fields(self, *words: str, given: bytes = b"") -> list[str]:
        """Runs a command that was given `-z`, and returns the fields that it printed."""
        return os.fsdecode(self.output(*words, given=given)).split("\0")[:-1]

    def answer(self, *words: str) -> str | None:
        """Returns what a command printed, or `None` if it said no by exiting with 1."""
        done = self.attempt(*words)
        if done.returncode not in (0, 1):
            raise failure(words, done)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    @property
    def version(self) -> tuple[int, ...]:
        """Git's major and minor version. It is asked for once for each PATH."""
        path = self.environ.get("PATH")
        if path not in _versions:
            _versions[path] = tuple(map(int, re.findall(r"\d+", self.run("--version"))[:2]))
        return _versions[path]


def failure(words: Sequence[str], done: subprocess.CompletedProcess[bytes]) -> GitError:
    said = " ".join(os.fsdecode(done.stderr or done.stdout).split())
    command = next((word for word in words if re.fullmatch("[a-z][a-z-]+", word)), words[0])
    return GitError(f"`git {command}` failed: {one_line(said or f'exit {done.returncode}', 400)}")


def with_nuls(paths: Iterable[str]) -> bytes:
    """Returns paths as the input of a command that was given `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
