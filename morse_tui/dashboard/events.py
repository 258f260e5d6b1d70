"""What the panes ask of the screen that holds them."""

from dataclasses import dataclass

from textual.message import Message

from morse_core.values import Filter


class UpdateNeeded(Message):
    """A pane needs something from the store."""


@dataclass
class OpenThread(Message):
    thread_id: str
    message_id: int | None = None


@dataclass
class FilterLog(Message):
    """Show only these messages in the log."""

    chosen: Filter
