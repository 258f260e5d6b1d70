"""One fleet file starts every harness. Each answers an ask, and gets its conversation back."""

import json
import shutil
import subprocess

import pytest

from morse_core.harnesses import adapters
from morse_tui.cli import MORSE
from tests.harnesses.workspace import save

BATCH = 2
BATCHES = [adapters.NAMES[n : n + BATCH] for n in range(0, len(adapters.NAMES), BATCH)]
FLEET = "".join(
    f'[agents.{name}]\nharness = "{name}"\nprompt = "Plan the {name} checkout."\n'
    for name in adapters.NAMES
)


@pytest.fixture
def fleet(testbed):
    (testbed.folder / "bin/tmux").symlink_to(shutil.which("tmux"))
    testbed.environment["TMUX_TMPDIR"] = str(testbed.folder)
    save(testbed.project / ".morse/fleet.toml", FLEET)
    yield testbed
    for socket in testbed.folder.glob("tmux-*/*"):
        for agent in testbed.agents:
            subprocess.run(["tmux", "-S", socket, "capture-pane", "-p", "-t", f":={agent.name}"])
    testbed.morse("down")


def up(fleet, agents):
    """An `up` for each, at once, since each needs the environment that names its own model."""
    ups = []
    for agent in agents:
        if not adapters.find(agent.harness).can_wake:
            agent.model.will_call("morse_wait")
        command = [*MORSE, "up", agent.name, "--yes", "--json"]
        options = {"cwd": fleet.project, "env": agent.environment, "stdout": subprocess.PIPE}
        ups.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, **options))
    printed = [one.communicate()[0] for one in ups]
    assert [one.returncode for one in ups] == [0] * len(ups), printed
    for agent in agents:
        agent.becomes("parked")


def answers(fleet, agent, answer):
    gate = agent.model.will_hold("morse_inbox")
    ask = fleet.in_room(lambda box: box.acting_as().ask(agent.name, f"{answer}?", timeout=0))
    agent.model.will_call("morse_reply", thread_id=ask.thread_id, body=answer)
    if not adapters.find(agent.harness).can_wake:
        agent.model.will_call("morse_wait")
    gate.set()
    came = fleet.in_room(lambda box: box.acting_as().wait_for_reply(ask.thread_id, timeout=120))
    assert (came.reply.sender, came.reply.body) == (agent.name, answer)


@pytest.mark.parametrize("batch", BATCHES, ids="-".join)
def test_each_answers_and_resumes_its_conversation(fleet, batch):
    agents = [fleet.agent(name, name) for name in batch]
    up(fleet, agents)
    for agent in agents:
        agent.model.hears(f"Plan the {agent.name} checkout.")
        answers(fleet, agent, "port 8080")
        agent.becomes("parked")

    assert sorted(json.loads(fleet.morse("down", "--json"))["ended"]) == sorted(batch)
    assert [agent.presence() for agent in agents] == ["offline"] * len(batch)
    earlier = [len(agent.model.steps) for agent in agents]
    up(fleet, agents)
    for agent, count in zip(agents, earlier, strict=True):
        answers(fleet, agent, "port 9090")  # with no work, Claude Code starts no turn by itself
        resumed = agent.model.step(count).text
        assert resumed.count(f"Plan the {agent.name} checkout.") == 1
        assert "port 8080" in resumed
