"""Fits messages into a result that no harness will cut, since cut mail would be lost unseen."""

import dataclasses
import re

from morse_core.text import visible
from morse_core.types.mail import Message

RESULT_PAGE = 27_500
"""What messages may take of a result's 32,000 characters. The rest is for hints and the roster."""
BODY_CHARS = 12_000
NAMES_SHOWN = 8
_UNCUT_PAGE = 8 * 1024 * 1024
_KEYS_AND_NUMBERS = 200
_ESCAPED = re.compile(r'["\\\n\r\t]')


def weight(text: str) -> int:
    """Returns an upper bound on the size of `text` once it is encoded in a result.

    The size is in bytes, which is the strictest unit that a harness counts in.
    """
    escapes = len(_ESCAPED.findall(text))
    return len(visible(text).encode()) + escapes + text.count("\r\n") * 2


class Page:
    """Takes messages until it is full. With no `size`, bodies stay whole."""

    def __init__(self, size: int | None) -> None:
        self._size = size
        self._left = size or _UNCUT_PAGE
        self._empty = True

    def fit(self, message: Message) -> Message | None:
        """Adds a message and returns it, cut if need be, or returns `None` if there is no room.

        The first message always fits.
        """
        if self._size is None:
            cost = _KEYS_AND_NUMBERS + len(message.body)
        else:
            names = "".join((message.sender, *message.to[:NAMES_SHOWN]))
            envelope = _KEYS_AND_NUMBERS + weight(names + (message.subject or ""))
            message, body_cost = _cut(message, self._size - envelope)
            cost = envelope + body_cost
        if cost > self._left and not self._empty:
            return None
        self._left, self._empty = self._left - cost, False
        return message


def _cut(message: Message, most: int) -> tuple[Message, int]:
    """Cuts the body until it weighs no more than `most`. Returns the message and that weight."""
    body = message.body[:BODY_CHARS]
    while (cost := weight(body)) > most and len(body) > 1:
        body = body[: max(1, len(body) * most // cost)]
    if left := len(message.body) - len(body):
        message = dataclasses.replace(message, body=body, cut=message.cut + left)
    return message, cost
