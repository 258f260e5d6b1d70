"""The plans and results of pruning, resetting and restoring."""

from typing import NamedTuple


class Plan(NamedTuple):
    room: str
    messages: int
    unread: int
    agents: list[str]
    cutoff: float | None
    up_to: int

    @property
    def is_reset(self) -> bool:
        return self.cutoff is None


class Deleted(NamedTuple):
    messages: int
    freed_bytes: int


class Restored(NamedTuple):
    messages: int
    replaced: str | None
    """Where the store that it replaced is kept."""
