"""Restarting agents that `morse up` started, with real tmux and a stand-in for the harness."""

import asyncio
import os
import signal

import psutil
import pytest

from morse_core import service
from morse_core.fleet import starting
from morse_tui.demo.app import demo_dashboard
from morse_tui.demo.room import PROFILES
from tests.dashboard.driver import DashboardDriver, watching
from tests.fleet.conftest import fleet, project

__all__ = ["fleet", "project"]
pytestmark = pytest.mark.anyio


@pytest.fixture
def watch(fleet, monkeypatch):
    fleet.write("[agents.api]\nprompt = 'Begin'")
    fleet.up()
    monkeypatch.chdir(fleet.project)
    environ = fleet.env | {"MORSE_HOME": str(fleet.settings.home)}
    return lambda: watching(service.connect(environ=environ), folder=fleet.project)


async def told(person, words):
    await person.until(lambda: any(words in n.message for n in person.app._notifications), "Toast")
    person.app.clear_notifications()


async def test_a_running_and_then_a_crashed_agent_is_restarted(fleet, watch):
    async with watch() as person:
        await person.press("a", "R", "escape")
        (first,) = fleet.runs("api")
        await person.press("R", "enter")
        await told(person, "api is back, with its conversation")
        assert not psutil.pid_exists(first["pid"])

        await person.app.main_screen.feed.room.act_as("api").set_status("working", None)
        os.kill(fleet.runs("api")[-1]["pid"], signal.SIGKILL)
        await person.sees("died", "NeedsYou")
        await person.press("n", "R", "down", "enter")
        await told(person, "api is back, with a new conversation")
        await person.loses("died", "NeedsYou")
    same = [run["conversation"] == first["conversation"] for run in fleet.runs("api")]
    assert same == [True, True, False]


async def test_a_restart_raises_no_alert_on_the_task_of_the_agent(fleet, watch, monkeypatch):
    task = fleet.json("task", "add", "Store it")["task"]["id"]
    fleet.out("task", "take", str(task), "--as", "api")
    may_start, start = asyncio.Event(), starting.start

    async def held_start(*arguments, **options):
        await may_start.wait()
        async for outcome in start(*arguments, **options):
            yield outcome

    monkeypatch.setattr(starting, "start", held_start)
    async with watch() as person:
        feed = person.app.main_screen.feed
        await person.press("a", "R", "enter")
        await person.until(lambda: feed._alerts_checked_for[0].overview.stalls)
        await person.settle()
        assert not [n.message for n in person.app._notifications if "Needs you" in n.message]
        may_start.set()
        await told(person, "api is back")


async def test_a_changed_fleet_file_restarts_nothing(fleet, watch):
    fleet.write("[agents.api]\nargs = ['--crash']")
    async with watch() as person:
        await person.press("a", "R", "enter")
        await told(person, "has changed, so nothing was restarted")
    assert fleet.roster()["api"]["online"]


async def test_all_is_not_well_while_a_started_agent_has_not_joined(fleet, watch):
    fleet.write("[agents.api]\nprompt = 'Begin'\n[agents.web]\nargs = ['--ask']")
    fleet.out("up", "--yes", BETWEEN_LOOKS="0")
    async with watch() as person:
        await person.sees("web has not joined: morse attach web", "RoomHeader")
        (socket,) = fleet.sockets.rglob("morse-*")
        fleet.tmux(socket, "send-keys", "-t", "web", "Enter")
        await person.sees("all is well", "RoomHeader")


async def test_the_demo_restarts_nothing_from_the_fleet_file_of_the_current_folder(
    fleet, monkeypatch
):
    fleet.write("".join(f"[agents.{name}]\n" for name in PROFILES))
    monkeypatch.chdir(fleet.project)
    async with demo_dashboard() as app, app.run_test(notifications=True) as pilot:
        person = DashboardDriver(pilot, set())
        await person.sees("api", "Roster")
        await person.press("a", "R", "enter")
        await told(person, "Scripted agents cannot be restarted")
