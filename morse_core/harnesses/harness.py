"""What morse needs to know of a program that runs agents. Each has a module beside this one."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING

from morse_core.errors import InputError
from morse_core.text import one_line

if TYPE_CHECKING:  # a hook runs on every turn, and has no use for these
    from morse_core.harnesses.hooks.event import Hook
    from morse_core.harnesses.init.installer import ProjectFile
    from morse_core.harnesses.launching.launch import Launch

NAMES = ("claude", "codex", "gemini", "opencode")
DEFAULT = "claude"
LIFTED_TIMEOUT_SECONDS = 86_400

Version = tuple[int, ...]


class Harness(ABC):
    name: str
    """Also the name of its program."""
    title: str
    package: str
    verified: Version
    """The version that `make test-harnesses` runs. An older one is not trusted to wake."""
    can_wake = True
    after_init: str
    """What a person still has to do after `morse init`."""

    @abstractmethod
    def prepare(self, launch: "Launch") -> None:
        """Settles how the agent idles, and fills in the arguments, variables and files."""

    @abstractmethod
    def project_files(self, morse: list[str]) -> "list[ProjectFile]":
        """What `morse init` adds to a project, given the command that runs morse."""

    @abstractmethod
    async def on_event(self, hook: "Hook") -> None:
        """Answers one hook event, promptly."""

    async def watch(self, hook: "Hook") -> int:
        """Waits for mail and wakes the idle harness. Returns the hook's exit status."""
        raise InputError(f"{self.title} cannot be woken. Drop --watch from its hook.")

    @property
    def install_command(self) -> str:
        return f"npm install -g {self.package}"


def find(name: str) -> Harness:
    key = name.strip().lower()
    if key not in NAMES:
        raise InputError(f"'{one_line(name, 40)}' is not a harness. Use: {', '.join(NAMES)}.")
    harness: Harness = import_module(f"{__package__}.adapters.{key}").HARNESS
    return harness


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
