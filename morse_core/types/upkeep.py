"""The plans and results of pruning, resetting and restoring."""

from typing import NamedTuple


class Plan(NamedTuple):
    """What a prune or a reset would delete. A reset has no `cutoff`."""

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
    """What one batch of a prune or a reset deleted."""

    messages: int
    freed_bytes: int


class Restored(NamedTuple):
    """The result of restoring a backup."""

    messages: int
    replaced: str | None
    """Where the store that it replaced is kept."""
