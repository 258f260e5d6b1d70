"""Makes garbage collections rare while a process starts, and usual again if it runs on."""

import gc

_USUAL = gc.get_threshold()
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, a tenth of the start-up goes on looking for garbage among the imports."""


def begin_start_up() -> None:
    """Makes collections rare, which lets a few megabytes of garbage wait."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def end_start_up() -> None:
    """Collects as usual again, but passes over what exists now, since that lives for ever."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
