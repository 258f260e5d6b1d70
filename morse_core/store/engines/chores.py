"""Reports the failures of work that runs in the background, where no caller would see them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from morse_core.errors import LockedError, MorseError

log = logging.getLogger("morse")


class Chore:
    """Work that is tried again and again. `action` completes the words "Cannot ...".

    A failure is logged once, when the next try fails too: a single one harms nothing, and a call
    that meets the same error reports it. A bug is logged at once, with its traceback.
    """

    def __init__(self, action: str) -> None:
        self._action = action
        self._has_failed = False
        self._logged: str | None = None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Runs one try. No error leaves the block, so the loop around it goes on."""
        try:
            yield
        except LockedError:  # the store is only busy, and `status` reports a lock that lasts
            pass
        except Exception as error:  # noqa: BLE001 - it is logged
            self._fail(error)
        else:
            self.succeed()

    def succeed(self) -> None:
        if self._logged is not None:
            log.warning("Can %s again.", self._action)
        self._has_failed, self._logged = False, None

    def _fail(self, error: Exception) -> None:
        is_bug = not isinstance(error, MorseError)
        if (is_bug or self._has_failed) and self._logged != str(error):
            self._logged = str(error)
            log.error("Cannot %s: %s", self._action, error, exc_info=error if is_bug else None)
        self._has_failed = True
