"""CPU seconds in rooms that are hard on tasks, claims and the roster, each at two sizes."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.scale import scaled
from benchmarks.timing import Figures
from morse_core import Mailbox
from morse_core.service import procedures
from tests.support import Room, service_of

TIMED = (
    "finish_awaited",
    "stranded_overview",
    "claims_edit",
    "claims_overview",
    "visits",
    "retiring",
)
_PATTERNS = 100


def measure(room: Room) -> Figures:
    figures: Figures = {}
    for case, sizes in CASES.items():
        for label, size in zip(("small", "large"), sizes, strict=True):
            path = room.folder / f"{case.__name__}-{label}.db"
            found = asyncio.run(run(case, path, scaled(size)))
            figures |= {f"{name}_{label}": value for name, value in found.items()}
    return figures


async def run(case, path, size: int) -> Figures:
    figures: Figures = {}
    async with Mailbox("shop", path=path, environ={}) as box:
        await case(box, size, figures)
    return figures


@contextmanager
def _cpu_seconds(figures: Figures, name: str) -> Iterator[None]:
    began = time.process_time()
    yield
    figures[f"{name}_cpu_seconds"] = time.process_time() - began


async def _awaited_task(box: Mailbox, followers: int):
    lead, _, _ = [await box.join(name) for name in ("lead", "api", "web")]
    first = await lead.add_task("first", to="lead")
    for number in range(followers):
        await lead.add_task(f"job {number}", after=[first.id])
    return lead, first


async def followers(box: Mailbox, size: int, figures: Figures) -> None:
    """Finishes a task that many wait on."""
    lead, first = await _awaited_task(box, size)
    with _cpu_seconds(figures, "finish_awaited"):
        await lead.finish_task(first.id)


async def stranded(box: Mailbox, size: int, figures: Figures) -> None:
    """Looks at a room in which many tasks wait on a cancelled task."""
    lead, first = await _awaited_task(box, size)
    await lead.cancel_task(first.id)
    with _cpu_seconds(figures, "stranded_overview"):
        figures["stranded_rows"] = len((await box.overview()).stalls)


async def claims(box: Mailbox, size: int, figures: Figures) -> None:
    """Edits one file in two worktrees while many tasks hold patterns, and looks at the room."""
    lead, _, _ = [await box.join(name) for name in ("lead", "api", "web")]
    for task in range(size):
        paths = [f"src/part{task}/area{number}/**/*.py" for number in range(_PATTERNS)]
        await lead.take_task((await lead.add_task(f"job {task}", paths=paths)).id)
    await service_of(box).turns("api").before_edit("/api", "api", ["src/cart.py"])
    with _cpu_seconds(figures, "claims_edit"):
        await service_of(box).turns("web").before_edit("/web", "web", ["src/cart.py"])
    with _cpu_seconds(figures, "claims_overview"):
        assert len((await box.overview()).overlaps) == 1
    with _cpu_seconds(figures, "claims_next_overview"):
        await box.overview()


async def visitors(box: Mailbox, size: int, figures: Figures) -> None:
    """Has many agents join, write to the lead, say that they are done, and leave. Retires them."""
    lead = await box.join("lead")
    with _cpu_seconds(figures, "visits"):
        for number in range(size):
            agent = await box.join(f"agent{number}")
            await agent.send("lead", "My part is finished.")
            await agent.set_status("done")
            await agent.leave()
    await lead.send("*", "Thank you all.")
    room = service_of(box)
    with _cpu_seconds(figures, "retiring"):
        await procedures.carry_out(room, await room.maintenance.plan_prune(0, retire=True))
    figures["not_retired"] = len(await box.roster()) - 1


CASES = {
    followers: (1000, 9999),
    stranded: (1000, 9999),
    claims: (500, 5000),
    visitors: (200, 2000),
}
