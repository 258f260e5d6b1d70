"""The review screen of the real `morse watch`, on a diff of 10,000 lines in a real repository."""

import asyncio
import statistics
import time

from benchmarks.dashboard import Terminal, idle_cpu_percent, watching
from benchmarks.scale import scaled
from tests.dashboard.repository import Shop
from tests.support import Room
from tests.support.git_wrapper import wrap_git

FILES, FUNCTIONS = 10, 250
"""Each function has four lines, of which two are removed and added again: 10,000 in all."""
_ESCAPE = "\x1b"


def source(file: int, word: str) -> str:
    return "".join(
        f"def {word}_{file}_{n}(cart: Cart, rate: float = 0.19) -> int:\n"
        f'    return round(cart.total("{word}") * rate) + {n}  # mark_{file}_{n}.\n\n\n'
        for n in range(FUNCTIONS)
    )


def git_ms(shop: Shop) -> float:
    """Returns the milliseconds that a plain `git diff` takes to give the same patch."""
    times = []
    for _ in range(5):
        began = time.perf_counter()
        shop.git("diff", "main...morse/api")
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


async def keys(terminal: Terminal) -> list[float]:
    """Times moves by file, page and line. A move by file or page shows code not yet coloured."""
    times = []
    for file in range(1, FILES):
        for key, text in (("n", f"mark_{file}_0."), (" ", f"mark_{file}_10."), ("j", "▌")):
            times.append(await terminal.ms_until(text, key))
            await asyncio.sleep(0.15)
    return times


async def review(room: Room) -> dict[str, float]:
    log = room.folder / "git.log"  # gets a line each time that git starts
    room.env["PATH"] = wrap_git(room.folder, room.env["PATH"], f'echo >> "{log}"')
    old, new = ({f"m{n}.py": source(n, word) for n in range(FILES)} for word in ("old", "new"))
    async with Shop(room, old) as shop:
        await shop.finish("api", "Rename everything", new)
        figures = {"review_git_ms": git_ms(shop)}
        async with watching(room.store, shop.root, PATH=room.env["PATH"]) as terminal:
            await terminal.shows("review")
            await terminal.ms_until("dismiss", "n")
            await asyncio.sleep(1)
            openings = []
            for _ in range(scaled(5)):
                openings.append(await terminal.ms_until("mark_0_0.", "V"))
                await asyncio.sleep(0.5)
                await terminal.ms_until("Agents", _ESCAPE)
                await asyncio.sleep(0.5)
            figures["review_first_open_ms"] = openings[0]
            figures["review_open_ms"] = statistics.median(openings)
            figures["review_open_beyond_git_ms"] = max(openings) - figures["review_git_ms"]
            await terminal.ms_until("mark_0_0.", "V")
            times = await keys(terminal)
            figures["review_key_p50_ms"] = statistics.median(times)
            figures["review_key_worst_ms"] = max(times)
            await terminal.ms_until("Agents", _ESCAPE)
            before = log.stat().st_size
            figures["review_idle_cpu_percent"] = await idle_cpu_percent(terminal)
            figures["review_idle_git_starts"] = log.stat().st_size - before
    return figures


def measure(room: Room) -> dict[str, float]:
    return asyncio.run(review(room))
