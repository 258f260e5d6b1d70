"""Textual messages that the panes post to their screen."""

from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from morse_core.types.log import Filter


class UpdateNeeded(Message):
    """A pane needs a `catch_up` call, even if the store has not changed."""


class CursorMoved(Message):
    """Another row is chosen, so other actions may apply."""


class Destination(NamedTuple):
    """A thread, or else a filter of the log."""

    room: str | None = None
    thread_id: str | None = None
    message_id: int | None = None
    chosen: Filter | None = None


@dataclass
class GoTo(Message):
    destination: Destination


@dataclass
class TerminalCodes(Message):
    """Escape codes for the terminal itself: its title, or a desktop notification."""

    codes: str


@dataclass
class Upgrading(Message):
    """How many of an older store's messages have been upgraded, and of how many."""

    done: int
    total: int


@dataclass
class FilterLog(Message):
    """Show only these messages in the log."""

    chosen: Filter
