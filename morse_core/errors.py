"""Every failure that morse expects. The text names the cause and the remedy."""


class MorseError(Exception):
    """The root of morse's errors."""


class InputError(MorseError):
    """An argument or setting is malformed or past a limit."""


class NotFoundError(InputError):
    """No such recipient, skill, thread or message."""


class NameTakenError(MorseError):
    """Another live process holds the agent's name."""


class StoreError(MorseError):
    """The store is locked, full, unwritable, damaged, foreign or newer."""


class LockedError(StoreError):
    """Another process held the write lock for longer than the call would wait."""


class OutageError(StoreError):
    """The database cannot be reached. The text says whether the call may have taken effect."""


class UnreachableError(StoreError):
    """The server cannot be reached. The text says whether the call may have taken effect."""


class RefusedError(MorseError):
    """The server does not accept the token, or the token does not allow the operation."""
