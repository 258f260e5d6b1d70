"""The interface that each module in `adapters` implements."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from morse_core.errors import InputError
from morse_core.harnesses.info import HarnessInfo

if TYPE_CHECKING:  # a hook runs on every turn, and must not pay for these imports
    from morse_core.harnesses.hooks.event import Hook
    from morse_core.harnesses.init.project_file import ProjectFile
    from morse_core.harnesses.launching.launch import Launch


class Harness(HarnessInfo, ABC):
    @property
    def edit_tools(self) -> list[str]:
        return [*self.file_tools, *self.patch_tools]

    @property
    def edit_matcher(self) -> str:
        """A regular expression for the names of the editing tools, and no others."""
        return f"^({'|'.join(self.edit_tools)})$"

    @abstractmethod
    def prepare(self, launch: "Launch") -> None:
        """Settles how the agent idles, and fills in the arguments, variables and files.

        Any first prompt that it gives is `launch.opening`, and it must if `launch.needs_opening`.
        """

    def resume_arguments(self, launch: "Launch", conversation: str) -> list[str] | None:
        """What reopens the conversation with this id. It goes before the person's arguments.

        `None` if the harness cannot resume, or has not saved this one: the agent starts afresh.
        """
        return None

    def project_files(self, morse: list[str]) -> "list[ProjectFile]":
        """What `morse init` adds to a project, given the command that runs morse.

        With nothing, `init` refuses the harness, and only `morse join` starts it.
        """
        return []

    @abstractmethod
    async def on_event(self, hook: "Hook") -> None:
        """Answers one hook event, promptly."""

    async def watch(self, hook: "Hook") -> int:
        """Waits for mail and wakes the idle harness. Returns the hook's exit status."""
        raise InputError(f"{self.title} cannot be woken. Drop --watch from its hook.")
