"""What goes wrong on real machines. Each fault ends in a clear error, and nothing is lost."""

import asyncio
import ctypes
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from morse_core import Mailbox, NameTakenError, NotFoundError, StoreError
from morse_core.store.engines.sqlite import database, doorbell
from tests.support import PATIENCE, ToolError, bodies, database_of, eventually, service_of


def unprivileged():
    """Root may write anywhere. This gives that up for the child, so file modes bind it."""
    pr_capbset_drop, cap_dac_override, cap_dac_read_search = 24, 1, 2
    if os.geteuid() == 0:
        for capability in (cap_dac_override, cap_dac_read_search):
            assert ctypes.CDLL(None).prctl(pr_capbset_drop, capability, 0, 0, 0) == 0


UNPRIVILEGED = {"preexec_fn": unprivileged}


@contextmanager
def write_lock(room):
    with closing(sqlite3.connect(room.store, isolation_level=None, timeout=PATIENCE)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


def said(room):
    return [body for (body,) in room.sql("SELECT body FROM messages WHERE kind != 'system'")]


@pytest.mark.anyio
async def test_a_full_disk_as_sqlite_reports_it(box, api, web):
    def allow(pages):
        return database_of(box).run(lambda tx: tx.value(f"PRAGMA max_page_count = {pages}"))

    await allow(1)
    with pytest.raises(StoreError, match="free some space"):
        await api.send("web", "x" * 100_000)
    await allow(1_000_000)
    await api.send("web", "small")
    assert (bodies(await web.inbox()), await service_of(box).maintenance.audit()) == (["small"], [])


LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit or /dev/full")


@LINUX_ONLY
def test_a_disk_that_refuses_the_write_under_a_running_server(room):
    (api,) = room.join("api")
    process, unlimited = psutil.Process(api.process.pid), psutil.RLIM_INFINITY
    process.rlimit(resource.RLIMIT_FSIZE, (1_000_000, unlimited))
    with pytest.raises(ToolError, match="disk may be full"):
        api("send", to="operator", body="word " * 200_000)
    process.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    api("send", to="operator", body="after")
    assert (said(room), room.sql("PRAGMA integrity_check")) == (["after"], [("ok",)])


def test_a_nearly_full_disk_is_not_well(room):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    room.json("register", agent="api")
    full = {"popen": {"preexec_fn": little_room}}
    status = json.loads(room.run("status", "--json", **full).stdout)
    assert ["is full" in stall["text"] for stall in status["stalls"]] == [True]
    assert "is full (File too large)" in room.run("doctor", **full).stdout


@pytest.mark.parametrize("has_store", [False, True])
def test_a_read_only_folder(room, has_store):
    room.home.mkdir()
    if has_store:
        room.run("roster")
    room.home.chmod(0o500)
    api = room.spawn("api", popen=UNPRIVILEGED).greet()
    assert "writable" in room.error("send", "operator", "hi", popen=UNPRIVILEGED)
    with pytest.raises(ToolError, match="writable"):
        api("send", to="operator", body="hi")
    room.home.chmod(0o700)
    api("send", to="operator", body="after")
    assert said(room) == ["after"]


def test_a_write_lock_held_past_the_timeout_means_an_error_and_no_row(room):
    (api,) = room.join("api")
    with write_lock(room):
        call = api.start("send", to="operator", body="lost?")
        assert room.json("roster")["agents"][0]["online"], "looking needs no lock"
        assert "locked" in room.error("send", "api", "lost?")
        with pytest.raises(ToolError, match="locked"):
            call.text()
    api("send", to="operator", body="after")
    assert said(room) == ["after"]


def scramble_pages(room):
    room.run("send", "operator", "hello")
    whole = room.store.read_bytes()
    room.store.write_bytes(whole[:200] + b"\xa5" * (len(whole) - 200))


def truncate(room):
    room.run("send", "operator", "hello")
    os.truncate(room.store, 9000)


def make_newer(room):
    room.run("roster")
    room.sql("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (scramble_pages, "corrupt"),
        (truncate, "corrupt"),
        (make_newer, "newer morse"),
        (lambda room: room.store.write_text("my shopping list\n" * 50), "not a morse store"),
        (lambda room: room.sql("CREATE TABLE recipes (name)"), "not a morse store"),
    ],
    ids=["scrambled", "truncated", "newer", "text", "foreign"],
)
def test_a_store_that_cannot_be_used_is_named_and_left_untouched(room, spoil, cause):
    room.home.mkdir()
    spoil(room)
    before = room.store.read_bytes()
    api = room.spawn("api").greet()
    for words in (["send", "operator", "hi"], ["log"], ["reset", "--force"]):
        assert cause in room.error(*words)
    with pytest.raises(ToolError, match=cause):
        api("register")
    assert (api.hang_up(), room.store.read_bytes() == before) == (0, True)


def test_a_store_that_is_not_a_regular_file_is_not_replaced(room):
    room.home.mkdir()
    os.mkfifo(room.store)
    assert "not a regular file" in room.error("roster")
    assert room.store.is_fifo()


@pytest.mark.anyio
async def test_an_old_sqlite_is_named(box, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35"):
        await box.history()


@pytest.mark.anyio
async def test_no_checkpoint_runs_beside_a_writer_and_the_log_stays_short(room, box, api):
    could_write = []

    def on_statement(sql):
        if "wal_checkpoint" in sql:
            with closing(sqlite3.connect(room.store, timeout=0)) as other:
                try:
                    could_write.append(bool(other.execute("BEGIN IMMEDIATE")))
                except sqlite3.OperationalError:
                    could_write.append(False)

    await database_of(box).run(lambda tx: tx.connection.set_trace_callback(on_statement))
    for number in range(60):
        await api.send("operator", f"{number} " * 100_000)
    assert set(could_write) == {False}
    assert await database_of(box).run(lambda tx: tx.value("PRAGMA wal_autocheckpoint")) == 0
    assert os.stat(f"{room.store}-wal").st_size < 12_000_000 < room.store.stat().st_size


def test_a_running_server_that_meets_a_newer_schema_writes_nothing(room):
    (api,) = room.join("api")
    park = api.start("ask", to="operator", body="before")
    room.await_parked("api")
    room.sql("PRAGMA user_version = 99")
    with pytest.raises(ToolError, match=r"had been filed as t\d.*newer morse"):
        park.text()
    with pytest.raises(ToolError, match="newer morse"):
        api("send", to="operator", body="after")
    assert (api.hang_up(), said(room)) == (0, ["before"])


@pytest.mark.parametrize(
    "wipe",
    [
        lambda room: shutil.rmtree(room.home),
        lambda room: room.store.unlink(),
        lambda room: room.json("reset", "--force"),
    ],
    ids=["folder deleted", "file deleted", "reset"],
)
def test_the_room_vanishing_under_parked_agents(room, wipe):
    api, web, _busy = room.join("api", "web", "busy", MORSE_ROLE="tester")
    asking, park = api.start("ask", to="operator", body="may I?"), web.start("wait")
    room.await_parked("api"), room.await_parked("web")
    wipe(room)
    with pytest.raises(ToolError, match="no thread"):
        asking.text()
    eventually(lambda: sum(a.get("role") == "tester" for a in room.json("roster")["agents"]) == 3)
    api("send", to="*", body="again")
    assert bodies(park.value()["messages"]) == ["again"]


def test_a_doorbell_that_goes_missing_is_covered_and_hung_again(room):
    (web,) = room.join("web")
    park = web.start("wait")
    room.await_parked("web")
    bells = doorbell.folder_for(room.store)
    shutil.rmtree(bells)
    assert "warning" not in room.json("send", "web", "hello")
    assert bodies(park.value()["messages"]) == ["hello"]
    assert eventually(lambda: list(bells.glob("*")))


def test_a_forbidden_doorbell_means_polling(room):
    room.run("roster")
    doorbell.folder_for(room.store).mkdir(mode=0)
    web = room.spawn("web", popen=UNPRIVILEGED).greet()
    park = web.start("wait")
    room.await_parked("web")
    assert "warning" not in room.json("send", "web", "hello", popen=UNPRIVILEGED)
    assert bodies(park.value()["messages"]) == ["hello"]
    web.kill()
    assert "warning" in room.json("send", "web", "gone?", popen=UNPRIVILEGED)
    doorbell.folder_for(room.store).chmod(0o700)


@pytest.mark.anyio
async def test_a_denied_liveness_probe_never_frees_a_live_name(room, box, web, monkeypatch):
    def denied(pid):
        raise psutil.AccessDenied(pid)

    monkeypatch.setattr(psutil, "Process", denied)
    shutil.rmtree(doorbell.folder_for(room.store))
    async with Mailbox(environ=room.env) as other:
        assert (await other.roster())[0].online
        with pytest.raises(NameTakenError):
            await other.join("web")


def test_a_reused_process_id_is_not_a_ghost(room):
    (web,) = room.join("web")
    web.kill()
    shutil.rmtree(doorbell.folder_for(room.store))
    room.sql("UPDATE sessions SET pid = ?, started = 1", os.getpid())
    assert not room.json("roster")["agents"][0]["online"]


def test_a_path_with_awkward_characters(room):
    store = room.folder / "a b" / "100%25?mode=ro#x" / ("почта" * 20) / "箱.db"
    room.env["MORSE_DB"] = str(store)
    room.store = store
    waiting = room.start("wait", agent="web")
    eventually(store.exists), room.await_parked("web")
    room.run("send", "web", "hello")
    assert b"hello" in waiting.communicate(timeout=PATIENCE)[0]
    assert not room.home.exists()


def test_no_home(room, monkeypatch):
    assert room.json("register", agent="api", HOME=None)["you"] == "api"
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", lambda uid: {}[uid])
    with pytest.raises(Exception, match="Set MORSE_HOME"):
        Mailbox("shop", environ={})


def test_an_ascii_locale(room):
    ascii_only = {"LANG": None, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    room.json("register", agent="Åsa", MORSE_ROLE="设计", **ascii_only)
    room.json("send", "åsa", "grüße 🙂", **ascii_only)
    assert "grüße 🙂" in room.run("inbox", "--as", "ÅSA", **ascii_only).stdout
    assert room.json("roster")["agents"][1]["role"] == "设计"


@pytest.mark.parametrize("output", [pytest.param("full", marks=LINUX_ONLY), "closed pipe"])
def test_mail_that_could_not_be_printed_is_offered_again(room, output):
    room.run("send", "web", "hello", "--queue")
    if output == "full":
        sink = os.open("/dev/full", os.O_WRONLY)
    else:
        unread_end, sink = os.pipe()
        os.close(unread_end)
    failed = room.run("inbox", agent="web", popen={"stdout": sink})
    sent = room.run("send", "web", "filed", popen={"stdout": sink})
    os.close(sink)
    assert (failed.returncode, "Traceback" in failed.stderr) == (3, False)
    assert (sent.returncode, "Sent #" in sent.stderr) == (0, True)
    mail = room.json("inbox", agent="web")["messages"]
    assert [(m["body"], m.get("redelivered")) for m in mail] == [("hello", True), ("filed", None)]


@pytest.mark.parametrize("locked", [False, True], ids=["", "store locked"])
@pytest.mark.parametrize("how", ["EOF", "SIGINT", "SIGTERM"])
def test_a_parked_server_ends_when_told_and_leaves_nothing_behind(room, how, locked):
    """How soon it ends is in the benchmark. Here, it must not sit out the park or the lock."""
    web = room.spawn("web", popen={"stderr": subprocess.PIPE}).greet()
    web.start("wait", timeout_seconds=900)
    room.await_parked("web")
    assert psutil.Process(web.process.pid).children() == []
    with write_lock(room) if locked else closing(open(os.devnull)):
        if how == "EOF":
            web.process.stdin.close()
        else:
            web.process.send_signal(getattr(signal, how))
        with web.process.stderr as errors:
            assert (web.process.wait(PATIENCE), errors.read()) == (0, b"")
    assert list(doorbell.folder_for(room.store).iterdir()) == []
    assert not room.json("roster")["agents"][0]["online"]


NEVER_CLOSED = """
import asyncio, contextlib, morse_core
box = morse_core.Mailbox(path="~/morse-home/mailbox.db")

async def first():
    web = await box.join("web")
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(web.wait(), 0.1)
    return web

web = asyncio.run(first())
try:
    asyncio.run(web.ask("operator", "filed?"))
except morse_core.MorseError as error:
    print(error)
asyncio.run(box.acting_as().send("web", "bye"))
"""


def test_a_mailbox_that_is_never_closed_ends_with_its_event_loop(room):
    command = [sys.executable, "-W", "error", "-c", NEVER_CLOSED]
    done = subprocess.run(command, env=room.env, timeout=PATIENCE, capture_output=True, text=True)
    assert (done.stderr, "event loop was closed" in done.stdout) == ("", True)
    assert (said(room), room.sql("SELECT * FROM sessions")) == (["bye"], [])


def test_a_task_that_the_loops_end_cancels_can_still_clear_up(room):
    async def worker(joined):
        async with Mailbox(environ=room.env) as mailbox:
            web = await mailbox.join("web")
            joined.set()
            try:
                await web.wait(timeout=60)
            finally:
                await asyncio.sleep(0)
                await web.set_status("done")

    async def main():
        task = asyncio.create_task(worker(joined := asyncio.Event()))
        await joined.wait()
        return task

    assert asyncio.run(main()).cancelled()
    assert room.sql("SELECT status FROM agents") == [("done",)]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "LOCK_PATIENCE_SECONDS", 0.2)


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["leave", "close"])
async def test_leaving_a_locked_store_frees_the_name_and_the_mail(room, api, impatient, how):
    async with Mailbox(environ=room.env) as first, Mailbox(environ=room.env) as second:
        web = await first.join("web")
        await api.send("web", "in flight")
        await web.inbox(handover=web.handover())
        with write_lock(room):
            await (web.leave() if how == "leave" else first.close())
            assert not (await second.roster())[1].online
        (again,) = await (await second.join("web")).inbox()
        assert (again.body, again.redelivered) == ("in flight", True)
        assert "web left" in bodies(await second.history())
        assert list(doorbell.folder_for(room.store).glob("*.left")) == []


@pytest.mark.anyio
async def test_a_name_is_free_while_another_process_clears_up_after_its_holder(
    room, box, web, monkeypatch
):
    """The join reads the old session's row, and looks for its mark only once both have gone."""
    has_left = doorbell.Probe.has_left

    def look_late(probe, session_id):
        monkeypatch.setattr(doorbell.Probe, "has_left", has_left)
        room.json("roster")
        assert room.sql("SELECT * FROM sessions") == []
        return has_left(probe, session_id)

    [(session_id,)] = room.sql("SELECT session_id FROM sessions")
    database_of(box).mark_left(session_id)
    monkeypatch.setattr(doorbell.Probe, "has_left", look_late)
    async with Mailbox(environ=room.env) as second:
        assert (await second.join("web")).name == "web"


@pytest.mark.anyio
async def test_work_that_rolls_back_leaves_the_proof_of_a_death(room, box):
    (web,) = room.join("web")
    web.kill()
    (fifo,) = doorbell.folder_for(room.store).iterdir()
    with pytest.raises(NotFoundError):
        await box.acting_as().send("nobody", "this sweeps, and then fails")
    assert fifo.exists()
    await box.roster()
    assert not fifo.exists()


@pytest.mark.anyio
async def test_blocked_writes_keep_their_order_and_hold_up_no_read(room, box, api, web):
    with write_lock(room):
        sends = [asyncio.create_task(api.send("web", str(number))) for number in range(20)]
        assert len(await box.roster()) == 2
        assert (await web.wait(timeout=0.1), await api.receipts()) == ([], [])
        assert not any(send.done() for send in sends)
    await asyncio.gather(api.send("web", "last"), *sends)
    assert bodies(await web.inbox()) == [*map(str, range(20)), "last"]


@pytest.mark.anyio
async def test_a_call_gives_up_at_its_own_deadline_and_not_after_those_ahead(room, box, api):
    with write_lock(room):
        ahead = asyncio.create_task(api.send("operator", "patient"))
        await box.roster()
        with pytest.raises(StoreError, match="locked"):
            await database_of(box).run(lambda tx: tx.lock(), patience=0.1)
        assert not ahead.done()
    assert (await ahead).id


@pytest.mark.anyio
async def test_members_share_one_doorbell_and_a_ring_wakes_only_its_own(room, box, api):
    before = psutil.Process().num_fds()
    members = [await box.join(f"agent{number}") for number in range(150)]
    parks = [asyncio.create_task(member.wait(timeout=600)) for member in members]
    await asyncio.to_thread(room.await_parked, "agent149")
    assert psutil.Process().num_fds() <= before + 2
    await api.send("agent140", "only you")
    assert bodies(await parks.pop(140)) == ["only you"]
    await api.send("*", "everyone")
    assert {body for mail in await asyncio.gather(*parks) for body in bodies(mail)} == {"everyone"}
