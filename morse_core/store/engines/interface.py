"""What differs between SQLite and PostgreSQL, other than the pieces of SQL in `transaction`."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from morse_core.store.engines.bell import Bell
from morse_core.store.transaction import Transaction

LOCK_PATIENCE_SECONDS = 10.0
PAUSE_SECONDS = 0.012
"""Between two batches of upkeep. It is longer than a waiting writer sleeps."""

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Is told, on any thread, how much is done and of how much."""


class Upkeep(Protocol):
    async def damage(self) -> str | None:
        """With its remedy."""

    async def lock_holder(self, room: str) -> str | None: ...

    async def back_up(self, target: Path) -> int:
        """Returns how many messages the copy has."""

    async def restore(self, source: Path) -> tuple[int, Path | None]:
        """Returns how many messages the store now has, and where the replaced one is kept."""

    async def size(self) -> int: ...

    async def free_space(self) -> None:
        """After a prune."""


class Engine(Protocol):
    """It connects on first use, and again whenever it has to."""

    @property
    def path(self) -> Path:
        """The store's file, or else a name for it."""

    @property
    def upkeep(self) -> Upkeep: ...

    @property
    def is_connected(self) -> bool: ...

    @property
    def generation(self) -> int:
        """Changes when the store may have lost this process's sessions."""

    @property
    def edition(self) -> int:
        """Changes when the store may be another one, whose ids start again."""

    def exists(self) -> bool: ...

    def another(self) -> "Engine":
        """A new connection to the same store."""

    def new_bell(self, *, of_server: bool) -> Bell: ...

    def mark_left(self, session_id: str) -> None:
        """For a session that could not be ended in the store, though its process lives on."""

    def marker(self, room: str, name: str) -> Path:
        """Exists whenever that agent's tool hooks have something to do."""

    async def connect(self) -> None:
        """Call it before adding a session, which would otherwise look dead."""

    async def run(
        self,
        work: Callable[[Transaction], T],
        *,
        room: str = "",
        patience: float | None = None,
        is_change: bool = False,
    ) -> T:
        """Runs `work` in a transaction. If it is cancelled, it is done whole or not at all.

        A change is something that the caller will report as done: it is synced, and keeps its
        order among this process's changes to the `room`. Other work is looking or bookkeeping,
        which takes the lock only if it writes, and need only survive the death of a process.
        """

    def hurry(self, seconds: float) -> None:
        """The process is ending: wait no longer than this for anything."""

    async def close(self) -> None: ...
