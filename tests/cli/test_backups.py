"""Backing up and restoring while agents run, and the remedies for a full disk."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from morse_core import InputError, Mailbox, StoreError
from morse_core.service import procedures
from tests.support import bodies, eventually, service_of

RELEASED = Path(__file__).parents[1] / "released" / "format-1.db"


def test_live_agents_carry_on_through_a_backup_and_a_restore(room):
    api, web = room.join("api", "web")
    api("send", to="web", body="in the backup")
    room.json("stop", "api")
    assert room.json("backup", "copy.db")["messages"] == 4
    assert (room.folder / "copy.db").stat().st_mode & 0o777 == 0o600
    room.json("resume", "api")
    later = api("send", to="web", body="after the backup")["sent"]["id"]
    web.all_mail()
    parked = web.start("wait")
    room.await_parked("web")
    replaced = room.json("restore", "copy.db", "--force")["replaced"]
    assert bodies(parked.value()["messages"]) == ["in the backup"]
    eventually(
        lambda: all(a["online"] for a in room.json("roster")["agents"] if a["name"] == "api")
    )
    sent = api("send", to="web", body="after the restore")
    assert (sent["sent"]["id"] > later, sent["stopped"]) == (True, True)
    assert room.sql("PRAGMA integrity_check") == [("ok",)]
    assert "after the backup" in bodies(room.json("history", MORSE_DB=replaced)["messages"])


@pytest.mark.anyio
@pytest.mark.parametrize("state", ["missing", "no header", "damaged"])
async def test_an_older_backup_replaces_a_store_in_any_state(room, state):
    if state != "missing":
        async with Mailbox(environ=room.env) as box:
            await box.acting_as().send("operator", "x" * 100_000)
        with room.store.open("r+b") as file:
            file.seek(0 if state == "no header" else 4096)
            file.write(b"\xff" * 40_000)
    backup = shutil.copy(RELEASED, room.folder)
    async with Mailbox(environ=room.env) as box:
        restored = await service_of(box).maintenance.restore(backup)
        assert (restored.messages, bool(restored.replaced)) == (13, state != "missing")
        assert len(await box.history(query="数据")) == 1
        assert await service_of(box).maintenance.audit() == []
    assert Path(backup).read_bytes() == RELEASED.read_bytes()


@pytest.mark.anyio
async def test_a_bad_backup_or_target_changes_nothing(box, api, room):
    maintenance, before = service_of(box).maintenance, await box.history()
    (room.folder / "notes.txt").write_text("not a database, and longer than a header " * 9)
    (room.folder / "empty").touch()
    (room.folder / "cut.db").write_bytes(RELEASED.read_bytes()[:20_000])
    for name in ("notes.txt", "empty", "cut.db", "absent", ".", room.store):
        with pytest.raises(InputError, match=r"not a (morse store|backup)|damaged"):
            await maintenance.restore(str(room.folder / name))
    for name, cause in (("notes.txt", "exists"), (room.store, "exists"), ("no/b.db", "No such")):
        with pytest.raises(InputError, match=cause):
            await maintenance.back_up(str(room.folder / name))
    assert await box.history() == before
    assert [path.name for path in room.home.glob(".*")] == []


@pytest.mark.anyio
async def test_an_export_that_a_prune_overtakes_fails(box, api, web, clock):
    service = service_of(box)
    await api.send("web", "x" * 20_000), await api.send("web", "y" * 20_000)
    batches = procedures.export(service, None)
    await anext(batches)
    await procedures.carry_out(service, await service.maintenance.plan_reset())
    with pytest.raises(StoreError, match="overtook the export"):
        _ = [batch async for batch in batches]


FILL = """
import asyncio, os, sys
from morse_core import Mailbox, StoreError

async def fill(size):
    async with Mailbox() as box:
        api, web = await box.join("api"), await box.join("web")
        while size > 500:
            try:
                await api.send("web", os.urandom(size // 3).hex(" "))
            except StoreError as error:
                size //= 8
                print(error)
        while await web.inbox():
            pass

asyncio.run(fill(int(sys.argv[1])))
"""


@pytest.mark.parametrize(
    ("size", "remedy"), [(1_000_000, "prune --older-than 0s"), (50_000, "reset")]
)
def test_the_remedies_work_on_a_disk_that_morse_filled(room, size, remedy):
    room.home.mkdir()
    mounted = ["unshare", "--mount", "--map-root-user", "sh", "-ec"]
    mount = 'mount -t tmpfs -o size=20m none "$MORSE_HOME"'
    if not shutil.which("unshare") or subprocess.run([*mounted, mount], env=room.env).returncode:
        pytest.skip("a small disk needs Linux, and a mount namespace of the test's own")
    script = f"""{mount}; python="$1"; "$python" -c "$2" {size}; shift 2
                 "$@" roster; "$@" log -n 1 >/dev/null; "$@" {remedy} --force
                 head -c 900000 /dev/zero | tr '\\0' x | "$@" send operator -"""
    arguments = [script, "sh", sys.executable, FILL, *room.command]
    done = subprocess.run([*mounted, *arguments], env=room.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "nearly full, so nothing was sent. Run `morse prune`" in done.stdout
