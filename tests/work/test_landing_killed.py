"""A landing that is interrupted at each stage leaves the base whole, and the next carries on."""

import asyncio
import os
import signal

import pytest

from morse_core.git.repository import locked
from tests.work.landing_support import Gate, fleet, has_ended, land, outcomes, tip

pytestmark = pytest.mark.anyio

# Git writes files in this order, so a filter on `m.slow` stops it half way.
WORK = {"a": "new a", "cart.py": None, "m.slow": "new m", "z": "new z", "zz/file": "new"}
SIGNALS = [signal.SIGINT, signal.SIGKILL]


@pytest.fixture
async def task(shop):
    shop.commit({".gitattributes": "*.slow filter=slow\n", "z": "old z", "zz": "old", "mine": "1"})
    task = await shop.finish(await shop.agent("api"), {"zz": None} | WORK)
    shop.write({"mine": "draft", ".env": "secret"})
    return task


def smudge(shop, command, folder):
    """Has git run a command as it writes `m.slow` in one folder."""
    shop.git("config", "filter.slow.smudge", f'if [ "$PWD" = {folder} ]; then {command}; fi; cat')


def start(shop):
    return shop.room.start("land", "--all", "--yes", **shop.command())


async def assert_next_run_carries_on(shop, task):
    assert all(result.has_landed for result in await land(shop))
    assert {path: shop.read(path) for path in WORK} == WORK
    assert shop.git("status", "--porcelain", "--untracked-files=no") == " M mine"
    assert (shop.read("mine"), shop.read(".env")) == ("draft", "secret")
    assert shop.git("rev-list", "--count", "--merges", "main") == "1"
    assert (await shop.task(task)).landed


async def kill_with_its_git(command, gate):
    shell, git = await gate.reached()
    command.kill()
    command.wait()
    for pid in (git, shell):
        os.kill(pid, signal.SIGKILL)
        has_ended(pid)


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("stage", ["setup", "check"])
async def test_a_command_ends_with_the_landing(shop, task, stage, number):
    gate, before = Gate(shop), tip(shop)
    fleet(shop, **{stage: gate.command})
    command = start(shop)
    shell, _ = await gate.reached()
    command.send_signal(number)
    assert command.wait() == (130 if number == signal.SIGINT else -number)
    assert (has_ended(shell), tip(shop), command.stderr.read()) == (True, before, b"")
    await assert_next_run_carries_on(shop, task)


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("folder", [".landing", None], ids=["merge", "fast-forward"])
async def test_git_outlives_the_landing_and_the_next_waits_for_it(shop, task, folder, number):
    gate, before, steps = Gate(shop), tip(shop), asyncio.Queue()
    smudge(shop, gate.command, shop.tree(folder))
    command = start(shop)
    await gate.reached()
    command.send_signal(number)
    waiting = asyncio.create_task(land(shop, on_progress=steps.put_nowait))
    assert "Waiting" in (await steps.get()).text
    assert tip(shop) == before
    gate.open()
    await waiting
    assert command.wait() == (130 if number == signal.SIGINT else -number)
    await assert_next_run_carries_on(shop, task)


async def test_a_cancelled_landing_keeps_its_lock_until_git_has_ended(shop, task):
    gate = Gate(shop)
    smudge(shop, gate.command, shop.root)
    landing = asyncio.create_task(land(shop))
    await gate.reached()
    try:
        for _ in range(5):
            landing.cancel()
            await asyncio.sleep(0)
        with pytest.raises(BlockingIOError), locked(shop.repository.own_folder, wait=False):
            pass
    finally:
        gate.open()
    with pytest.raises(asyncio.CancelledError):
        await landing
    await assert_next_run_carries_on(shop, task)


@pytest.mark.parametrize("folder", [".landing", None], ids=["merge", "fast-forward"])
async def test_git_is_killed_too(shop, task, folder):
    gate, before = Gate(shop), tip(shop)
    smudge(shop, gate.command, shop.tree(folder))
    await kill_with_its_git(start(shop), gate)
    assert (tip(shop), shop.read("a", by=folder)) == (before, "new a")
    await assert_next_run_carries_on(shop, task)


async def test_git_alone_is_killed(shop, task):
    once = shop.room.folder / "once"
    smudge(shop, f"mkdir {once} && kill -KILL $PPID", shop.root)
    assert (outcomes(await land(shop)), once.exists()) == (["landed"], True)
    await assert_next_run_carries_on(shop, task)


async def test_a_fast_forward_that_fails_half_way_is_completed_once_that_is_mended(shop, task):
    smudge(shop, "exit 1", shop.root)
    shop.git("config", "filter.slow.clean", "cat")
    shop.git("config", "filter.slow.required", "true")
    (result,) = await land(shop)
    assert "`morse land` will complete it" in result.text
    smudge(shop, "true", shop.root)
    await assert_next_run_carries_on(shop, task)


@pytest.mark.parametrize("path", ["a", "z", "m.slow/notes"])
async def test_what_the_person_wrote_after_the_kill_is_not_overwritten(shop, task, path):
    gate = Gate(shop)
    smudge(shop, gate.command, shop.root)
    await kill_with_its_git(start(shop), gate)
    shop.write({path: "my edit"})
    assert f"in the way: {path}." in shop.room.error("land", "--all", **shop.command())
    assert shop.read(path) == "my edit"
    shop.write({path: None})
    await assert_next_run_carries_on(shop, task)


async def test_a_lock_of_the_persons_own_git_is_left_alone(shop, task):
    gate, lock = Gate(shop), shop.root / ".git/index.lock"
    lock.touch()
    assert (outcomes(await land(shop)), lock.exists()) == (["refused"], True)
    lock.unlink()
    smudge(shop, gate.command, shop.root)
    command = start(shop)
    _, git = await gate.reached()
    command.kill()
    gate.open()
    has_ended(git)
    lock.touch()
    assert (await land(shop), lock.exists()) == ([], True)
