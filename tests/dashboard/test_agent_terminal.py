"""Viewing an agent's screen and attaching to it, with real tmux on the test's own sockets."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress

import psutil
import pytest

from morse_core import Mailbox
from morse_core.fleet.terminals import LEAVE_KEY
from morse_core.fleet.tmux import SESSION, Server, TmuxError
from morse_core.rules.stalls import PERMISSION_SECONDS
from tests.dashboard.terminal import terminal
from tests.support import PATIENCE, service_of

TMUX = shutil.which("tmux")
pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not TMUX, reason="tmux is not installed")]

MARKUP = "[bold]kept[/] [/ [@click=app.quit]too"
PROMPT = f"""
for number in range(40): print("step", number)
print("─" * 60 + "▀" * 60)
print("left".ljust(110) + "right")
print("\\x1b[31mred\\x1b[0m \\x1b]2;title\\x07{MARKUP}")
print("rm " + "folder " * 14 + "last-word")
print("got", repr(input("Allow this command? ")))
input()
"""


@pytest.fixture
def room(room):
    """A socket's path must be shorter than pytest's folders allow."""
    with tempfile.TemporaryDirectory() as sockets:
        path = os.pathsep.join([os.path.dirname(TMUX), os.defpath])
        room.env |= {"TMUX_TMPDIR": sockets, "PATH": path}
        yield room


@pytest.fixture
def servers(room):
    started = []
    yield started
    for server in started:
        with suppress(TmuxError):
            server.run(["kill-server"])


@pytest.fixture
def start(servers):
    async def start_at_a_prompt(mailbox, name):
        servers.append(server := await Server.of(service_of(mailbox)))
        server.run(
            ["new-session", "-d", "-s", SESSION, "-x120", "-y50", sys.executable, "-Sc", PROMPT],
            ["set-option", "-p", "@morse_agent", name],
            ["set-option", "remain-on-exit", "on"],
            ["bind-key", "-n", LEAVE_KEY, "detach-client"],
        )
        return server

    return start_at_a_prompt


async def until(check):
    deadline = time.monotonic() + PATIENCE
    while not check():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)


def shown(server):
    return server.run(["capture-pane", "-p"])


async def test_a_stuck_agents_screen_is_shown_as_text_and_takes_no_keys(
    watch, box, api, start, clock
):
    server = await start(box, "api")
    await service_of(box).turns("api").report("permission")
    clock.advance(PERMISSION_SECONDS)
    async with watch((80, 24)) as person:
        await person.press("n")
        await person.sees("v view api  T attach api", "KeyFooter")
        await person.press("v")
        await person.until(lambda: "Allow this command?" in person.screen()[-2], "ScreenText")
        rows = [row.rstrip() for row in person.screen()]
        assert rows[-8:-4] == ["step 39", "─" * 60 + "▀" * 20, "left   right", f"red {MARKUP}"]
        assert rows[-3].endswith("last-word")

        await person.press("y", "enter", "home")
        await person.until(lambda: person.screen()[1].rstrip() == "step 0", "ScreenText")
        server.run(["send-keys", "no", "Enter", "Enter"])
        await person.sees("got 'no'", "ScreenText")
        await person.sees("its program has ended", "ScreenTitle")
        server.run(["kill-server"])
        await person.sees("api has no terminal here", "ScreenText")
        await person.press("escape")
        await person.sees("api waits at a permission", "NeedsYou")


async def test_another_rooms_agent_is_not_taken_for_its_namesake(watch, room, clock, api, start):
    async with Mailbox(environ=room.env | {"MORSE_ROOM": "infra"}, clock=clock) as infra:
        await (await infra.join("api")).post_question("operator", "May I?")
        await start(infra, "api")
        async with watch() as person:
            await person.press("n", "v")
            await person.sees("Allow this command?", "ScreenText")
            assert "infra › api's screen" in person.text("ScreenTitle")
            await person.press("escape", "a", "v")
            await person.sees("not started on this machine by `morse up`", "ScreenText")
            await person.press("T")
            await person.sees("api has no terminal here", "Toast")


async def test_no_key_waits_for_tmux_and_a_late_attach_is_dropped(
    watch, box, api, start, monkeypatch
):
    monkeypatch.setattr("morse_core.fleet.tmux._PATIENCE_SECONDS", PATIENCE)
    server = await start(box, "api")
    pid = int(server.run(["display-message", "-p", "#{pid}"]))
    async with watch((80, 24)) as person:
        os.kill(pid, signal.SIGSTOP)
        try:
            await person.press("a", "v", "escape", "T", "T", "c", "h", "i")
            await person.sees("hi", "ComposerInput")
            (attach,) = (worker for worker in person.app.workers if worker.group == "attach")
        finally:
            os.kill(pid, signal.SIGCONT)
        await attach.wait()
        assert not person.app._notifications  # with no real terminal, an attach would have failed


async def test_attaching_outside_tmux_comes_back_and_ends_with_the_dashboard(room, box, api, start):
    server = await start(box, "api")
    told = room.folder / "told"
    with terminal(room, MORSE_NOTIFY=f"touch {shlex.quote(str(told))}") as (
        process,
        until_shown,
        press,
    ):
        until_shown("1 idle")
        press("aT")
        until_shown("Allow this command?")
        press("yes\r")
        until_shown("got 'yes'")
        await api.post_question("operator", "meanwhile")
        await until(told.exists)
        press("\x1b[24~")
        until_shown("meanwhile")
        until_shown("(1) morse: shop")

        press("T")
        until_shown("got 'yes'")
        assert server.run(["list-clients"])
        process.terminate()
        await until(lambda: process.poll() is not None and not server.run(["list-clients"]))
    assert psutil.pid_exists(int(server.run(["display-message", "-p", "#{pane_pid}"])))


async def test_attaching_inside_the_persons_tmux_comes_back(room, box, api, start, servers):
    server = await start(box, "api")
    servers.append(own := Server(TMUX, "own", service_of(box).settings))
    variables = [f"-e{name}={value}" for name, value in room.env.items()]
    own.run(["new-session", "-d", "-x100", "-y30", *variables, *map(str, room.command), "watch"])
    await until(lambda: "1 idle" in shown(own))
    own.run(["send-keys", "a", "v"])
    await until(lambda: "read-only" in shown(own))
    own.run(["send-keys", "T"])
    await until(lambda: "read-only" not in (text := shown(own)) and "Allow this command?" in text)
    await api.send("operator", "meanwhile")
    own.run(["send-keys", "yes", "Enter"])
    await until(lambda: "got 'yes'" in shown(own))
    own.run(["send-keys", LEAVE_KEY])
    await until(lambda: "read-only" in (text := shown(own)) and "got 'yes'" in text)
    own.run(["send-keys", "v"])
    await until(lambda: "meanwhile" in shown(own))
    assert server.run(["list-sessions", "-F", "#{session_name}"]) == f"{SESSION}\n"
