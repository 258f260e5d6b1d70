"""Textual messages that the panes post to their screen."""

from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from morse_core.types.log import Filter


class UpdateNeeded(Message):
    """Asks for a `catch_up` call, even if the store has not changed."""


class CursorMoved(Message):
    """Reports that a list's cursor has moved, so other actions may now apply."""


class Destination(NamedTuple):
    """Where a row leads: to a review, to a thread, or otherwise to a filtered log."""

    room: str | None = None
    thread_id: str | None = None
    message_id: int | None = None
    chosen: Filter | None = None
    review_of: str | None = None
    """The agent whose finished work to review, in place of a thread or the log."""


@dataclass
class GoTo(Message):
    destination: Destination


@dataclass
class TerminalCodes(Message):
    """Asks the app to write escape codes, which set the title or raise a desktop notification."""

    codes: str


@dataclass
class Upgrading(Message):
    """Reports that `done` of an older store's `total` messages have been upgraded."""

    done: int
    total: int


@dataclass
class FilterLog(Message):
    """Asks the log to show only the messages that match a filter."""

    chosen: Filter
