"""A person restarts a killed Claude Code from the real dashboard."""

import psutil

from morse_tui.cli import MORSE
from tests.real_harnesses.test_fleet import answers, fleet, up
from tests.real_harnesses.testbed import until

__all__ = ["fleet"]


def test_a_killed_claude_is_restarted_from_the_dashboard(fleet):
    agent = fleet.agent("claude", "claude")
    up(fleet, [agent])
    answers(fleet, agent, "port 8080")
    agent.reads("idle")
    # The dashboard gets the agent's environment, which names the scripted model.
    agent.start(*MORSE, "watch")

    def shows(words):
        until(lambda: words in agent.screen(), f"the dashboard to show '{words}'")

    shows("all is well")
    (socket,) = fleet.folder.glob("tmux-*/*")
    pane = fleet.tmux("-S", str(socket), "display-message", "-p", "-t", ":=claude", "#{pane_pid}")
    psutil.Process(int(pane)).kill()
    agent.reads("crashed")
    shows("claude died")

    earlier = len(agent.model.steps)
    for key in ("n", "R"):
        agent.press(key)
    shows("With its conversation")
    agent.press("Enter")
    shows("claude is back")
    agent.becomes("parked")
    until(lambda: "claude died" not in agent.screen(), "the crash's row to go")
    answers(fleet, agent, "port 9090")
    assert "port 8080" in agent.model.step(earlier).text
    agent.press("q")
