"""All that an adapter offers, in one launch, since starting a harness is most of a test's time."""

import time
from typing import NamedTuple

import pytest

from tests.harnesses.test_edits import hold_the_cart
from tests.real_harnesses.testbed import until

IDLE_SECONDS = 10


class Ways(NamedTuple):
    options: list[str]
    """Let it edit files without asking."""
    write: tuple[str, str, str]
    """The tool that writes a file, and its fields for the path and the text."""
    ends_turn: bool = False
    """A stop ends its turn, so the model makes no further request."""


WAYS = {
    "copilot": Ways(["--allow-tool=write"], ("create", "path", "file_text")),
    "kilo": Ways([], ("write", "filePath", "content"), ends_turn=True),
    "pi": Ways(["--tools", "read,write"], ("write", "path", "content"), ends_turn=True),
    "qwen": Ways(["--approval-mode=auto-edit"], ("write_file", "file_path", "content")),
}


@pytest.mark.parametrize("harness", WAYS)
def test_one_launch_from_its_first_request_to_a_stop_and_a_resume(testbed, harness):
    ways, task = WAYS[harness], testbed.in_room(hold_the_cart)
    agent, project = testbed.agent("backend", harness), testbed.project
    model, (tool, path_field, text_field) = agent.model, ways.write
    (project / "cart").mkdir(exist_ok=True)

    def will_write(name):
        return model.will_hold(tool, **{path_field: str(project / name), text_field: "rate = 1\n"})

    def idles_after(steps):
        model.step(steps - 1)
        agent.becomes("parked")
        assert len(model.steps) == steps

    # The first request has the tools, the prompt and the briefing.
    roster = model.will_hold("morse_roster")
    first_try, second_try = will_write("cart/tax.py"), will_write("cart/tax.py")
    other_work, turn_end = will_write("notes.py"), model.will_hold()
    agent.join("--", *ways.options)
    first = model.step(0)
    assert any(name.endswith("morse_ask") for name in first.tools)
    assert "in the morse room" in first.text
    assert "morse wakes you" in first.text
    assert first.text.count("[morse] You have joined. Here: api") == 1
    assert agent.state().activity == "working"
    roster.set()
    model.step(1)
    assert agent.state().harness == harness

    # An edit of a held file is refused once.
    first_try.set()
    assert f"cart/tax.py is held by api's task {task.id}" in model.step(2).text
    assert not (project / "cart/tax.py").exists()
    second_try.set()
    model.step(3)
    assert (project / "cart/tax.py").read_text() == "rate = 1\n"

    # Only `--now` cuts in. Other mail waits for the turn's end.
    testbed.morse("send", "--as", "peer", "backend", "the schema changed")
    agent.cut_in("skip the migration")
    other_work.set()
    assert "skip the migration" in model.step(4).text
    assert not any(words in model.step(4).text for words in ("the schema changed", "from peer."))
    model.will_call("morse_inbox")
    turn_end.set()
    assert any(words in model.step(5).text for words in ("the schema changed", "from peer."))
    assert "the schema changed" in model.step(6).text

    # Idling is free, and mail wakes it.
    idles_after(7)
    assert agent.state().turn_at is None
    assert (agent.state().usage is not None) == (harness in ("kilo", "pi"))
    requests = len(model.requests)
    time.sleep(IDLE_SECONDS)
    assert len(model.requests) == requests
    refused = will_write("refused.py")
    testbed.morse("send", "--as", "tester", "backend", "the build broke")
    assert any(words in model.step(7).text for words in ("the build broke", "from tester."))
    agent.becomes("busy")

    # A stop refuses the next call, and a resume wakes it.
    agent.stop("wrong branch")
    refused.set()
    until(lambda: agent.state().stop == "obeyed", "the stop")
    idles_after(8 if ways.ends_turn else 9)
    assert ways.ends_turn or "wrong branch" in model.step(8).text
    will_write("resumed.py").set()
    agent.resume("carry on")
    until((project / "resumed.py").exists, "the call after the resume")
    assert not (project / "refused.py").exists()

    agent.becomes("parked")
    agent.end()
    until(lambda: not agent.watchers(), "the watcher to end")
