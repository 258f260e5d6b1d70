"""Textual messages that the panes post to their screen."""

from dataclasses import dataclass

from textual.message import Message

from morse_core.values import Filter


class UpdateNeeded(Message):
    """A pane needs a `catch_up` call, even if the store has not changed."""


@dataclass
class OpenThread(Message):
    thread_id: str
    message_id: int | None = None


@dataclass
class FilterLog(Message):
    """Show only these messages in the log."""

    chosen: Filter
