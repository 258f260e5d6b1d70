"""`up --restart`, with a stand-in harness in real tmux."""

import os
import signal

import psutil
import pytest

from morse_core import InputError, service
from morse_core.fleet import restarting
from tests.support import eventually

pytestmark = pytest.mark.timeout(600)  # each starts dozens of processes


def test_a_running_crashed_or_ended_agent_is_restarted(fleet):
    fleet.write("[agents.api]\nprompt = 'Begin'")
    fleet.up()
    (first,) = fleet.runs("api")
    assert "--restart" in fleet.up("api", "--fresh")["api"]["notes"][0]

    assert fleet.up("api", "--restart")["api"]["resumed"]
    assert not psutil.pid_exists(first["pid"])
    os.kill(fleet.runs("api")[-1]["pid"], signal.SIGKILL)
    eventually(lambda: not fleet.roster()["api"]["online"])
    assert fleet.up("api", "--restart")["api"]["resumed"]
    fleet.out("down")
    assert fleet.up("--restart", "--fresh")["api"] == {"name": "api", "state": "started"}
    same = [run["conversation"] == first["conversation"] for run in fleet.runs("api")]
    assert same == [True, True, True, False]


@pytest.mark.anyio
async def test_a_changed_fleet_file_is_refused_before_anything_ends(fleet, monkeypatch):
    fleet.write("[agents.api]")
    fleet.up()
    fleet.write("[agents.api]\nargs = ['--crash']")
    monkeypatch.chdir(fleet.project)
    async with service.connect(environ=fleet.env) as room:
        with pytest.raises(InputError, match="`morse up` in a terminal"):
            await anext(restarting.restart(room, ["api"], fresh=False, morse=[]))
    assert "--yes" in fleet.run("up", "api", "--restart").stderr
    assert "not in .morse/fleet.toml" in fleet.run("up", "web", "--restart").stderr
    assert fleet.roster()["api"]["online"]


def test_a_detached_agent_is_restarted_as_it_was_started(fleet):
    fleet.out("join", "aide", "--detach", "--role", "qa", "--prompt", "Begin", "--", "--model", "x")
    assert fleet.up("aide", "--restart")["aide"]["resumed"]
    first, second = fleet.runs("aide")
    assert (second["conversation"], second["folder"]) == (first["conversation"], first["folder"])
    assert "--model" in second["arguments"]
    aide = fleet.roster()["aide"]
    assert (aide["role"], aide["started_by"]) == ("qa", "operator")
    assert not (fleet.project / ".morse/fleet.toml").exists()
