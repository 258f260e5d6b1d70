"""Limits how much one token or address may ask. Past a limit, a request is refused at once."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from morse_core.errors import RefusedError

CONNECTIONS = 2000
"""How many one token may have open. A person's token may serve a whole fleet."""
OPERATIONS_A_SECOND = 5000
FAILED_SIGN_INS_A_MINUTE = 30
"""The limit for one address. A good token is still let in, as clients may share a proxy."""
CALLS_AT_ONCE = 1100
MEMBERS = 1100
"""These two are limits for one connection."""
UNREAD_ANSWER_BYTES = 64 * 1024 * 1024
"""A client that lets this much wait is dropped."""


class TooManyError(RefusedError):
    pass


class Rate:
    """Counts requests for each key in the current period, and forgets them when it ends."""

    def __init__(self, most: int, seconds: float, what: str) -> None:
        self._most, self._seconds, self._what = most, seconds, what
        self._period, self._counts = 0, Counter[object]()

    def count(self, key: object) -> None:
        if (period := int(time.monotonic() // self._seconds)) != self._period:
            self._period, self._counts = period, Counter()
        self._counts[key] += 1
        if self._counts[key] > self._most:
            raise TooManyError(f"The limit is {self._most:,} {self._what}. Try again later.")


class Admission:
    def __init__(self) -> None:
        self.operations = Rate(OPERATIONS_A_SECOND, 1, "operations a second for one token")
        self.failed_sign_ins = Rate(FAILED_SIGN_INS_A_MINUTE, 60, "failed sign-ins a minute")
        self.connections = Counter[int]()

    @contextmanager
    def connection(self, token_id: int) -> Iterator[None]:
        """Counts one of the token's connections for as long as the block runs."""
        if self.connections[token_id] >= CONNECTIONS:
            raise TooManyError(f"The limit is {CONNECTIONS:,} connections for one token.")
        self.connections[token_id] += 1
        try:
            yield
        finally:
            self.connections[token_id] -= 1
            if not self.connections[token_id]:
                del self.connections[token_id]
