"""States what an engine does. The SQL on which engines differ is in `store.transaction`."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from morse_core.store.engines.bell import Bell
from morse_core.store.transaction import Transaction

LOCK_PATIENCE_SECONDS = 10.0
PAUSE_SECONDS = 0.012
"""The pause between two batches of upkeep. A waiting writer sleeps for less, so it gets in."""

T = TypeVar("T")
ProgressCallback = Callable[[int, int], None]
"""A callback that is given the amount done and the total. It may be called on any thread."""


class Upkeep(Protocol):
    """Checks, copies and compacts a whole store."""

    async def damage(self) -> str | None:
        """Returns what is wrong with the store and how to mend it, or `None`."""

    async def lock_holder(self, room: str) -> str | None: ...

    async def check_space(self) -> None:
        """Raises if the disk is too full for the store to take a message."""

    async def back_up(self, target: Path) -> int:
        """Copies the store to a new file. Returns how many messages the copy has."""

    async def restore(self, source: Path) -> tuple[int, Path | None]:
        """Replaces the store with a backup.

        Returns how many messages the store now has, and where the replaced store is kept.
        """

    async def size(self) -> int: ...

    async def free_space(self) -> None:
        """Frees the disk space that deleted messages took."""


class Engine(Protocol):
    """Runs transactions on a store. It connects on first use, and again whenever it has to."""

    @property
    def path(self) -> Path:
        """The store's file or, for a database server, a name to show."""

    @property
    def upkeep(self) -> Upkeep: ...

    @property
    def is_connected(self) -> bool: ...

    @property
    def generation(self) -> int:
        """A number that changes when the store may have lost this process's sessions."""

    @property
    def edition(self) -> int:
        """A number that changes when the store may have been replaced, so that ids start again."""

    @property
    def fault(self) -> str | None:
        """What is wrong with the engine's background work, though transactions may succeed."""

    def exists(self) -> bool: ...

    async def shared_id(self) -> str | None:
        """Returns the store's id, if several servers can share the store."""

    def another(self) -> "Engine":
        """Returns a new engine for the same store, with a connection of its own."""

    def new_bell(self, *, of_server: bool) -> Bell: ...

    def mark_left(self, session_id: str) -> None:
        """Marks a session as ended, when the store cannot be written and the process lives on."""

    def marker(self, room: str, name: str) -> Path:
        """Returns the path of a file that exists whenever the agent's tool hooks have work."""

    async def connect(self) -> None:
        """Connects now. Call it before adding a session, which would otherwise look dead."""

    async def run(
        self,
        work: Callable[[Transaction], T],
        *,
        room: str = "",
        patience: float | None = None,
        is_change: bool = False,
        likely_writes: bool = False,
    ) -> T:
        """Runs `work` in a transaction. If it is cancelled, it is done whole or not at all.

        A change is something that the caller will report as done: it is synced, and keeps its
        order among this process's changes to the `room`. Other work is looking or bookkeeping,
        which takes the lock only if it writes, and need only survive the death of a process.
        With `likely_writes`, an engine may take the lock at once, to save running the work twice.
        """

    def hurry(self, seconds: float) -> None:
        """Limits all waiting to this many seconds from now, because the process is ending."""

    async def close(self) -> None: ...
