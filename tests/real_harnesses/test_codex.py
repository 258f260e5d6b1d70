"""Codex with its app server, and without it. It is slow to start, so a test chains checks."""

import json
import os
import signal
import stat
import time

from morse_core.config.settings import Settings
from morse_core.harnesses.hooks import error_log
from tests.harnesses.workspace import save
from tests.real_harnesses import test_activity as activity
from tests.real_harnesses.dialects import RateLimit
from tests.real_harnesses.test_activity import idle_agent, send
from tests.real_harnesses.testbed import until

NUDGE = "[morse] 1 new message from lead"


def servers(agent):
    return [p for p in agent.testbed.processes() if "--listen" in p.info["cmdline"]]


def socket_of(agent):
    return servers(agent)[0].info["cmdline"][-1].removeprefix("unix://")


def interface(agent):
    (found,) = (p for p in agent.testbed.processes() if "--remote" in p.info["cmdline"])
    return found


def all_ends(agent, state):
    def only_tmux_is_left():
        return all("tmux" in p.info["cmdline"][0] for p in agent.testbed.processes())

    until(only_tmux_is_left, "all of its processes to end")
    assert agent.state().activity == state


def last_turns_settings(agent):
    """Returns the folder, model, approvals and sandbox of the latest turn."""
    transcript = max(agent.home.glob(".codex/sessions/**/*.jsonl"), key=os.path.getmtime)
    lines = map(json.loads, transcript.read_text().splitlines())
    turn = [line["payload"] for line in lines if line["type"] == "turn_context"][-1]
    sandbox = turn["sandbox_policy"]
    chosen = turn["cwd"], turn["model"], turn["approval_policy"], turn.get("effort")
    return *chosen, sandbox["type"], set(sandbox.get("writable_roots", ()))


def check_mail_is_a_tools_result(agent):
    first = len(agent.model.steps)
    activity.check_a_wake_carries_its_mail(agent)
    last = agent.model.step(first).body["input"][-1]
    assert (last["type"], "Mind the new column" in last["output"]) == ("function_call_output", True)


def check_esc_repeats_no_mail_and_the_next_mail_wakes(agent):
    first = len(agent.model.steps)
    agent.model.will_hold()
    send(agent, "Begin the long job")
    agent.model.step(first)
    until(lambda: "to interrupt" in agent.screen(), "the turn to show")
    agent.press("Escape")
    agent.becomes("parked")
    send(agent, "Mail after Esc")
    woken = agent.model.step(first + 1).text
    assert (woken.count("Begin the long job"), woken.count("Mail after Esc")) == (1, 1)
    agent.becomes("parked")


def check_the_persons_late_answer_needs_no_wait(agent):
    first, ask = len(agent.model.steps), activity.next_id(agent) + 1
    agent.model.will_call("morse_ask", to=["operator"], body="Which port?")
    send(agent, "Find out the port")
    until(lambda: agent.state().awaiting, "its ask")
    time.sleep(55)  # longer than a call's default timeout
    agent.testbed.in_room(lambda box: box.acting_as().reply(f"t{ask}", "Use port 8471"))
    assert agent.model.hears("Use port 8471") is agent.model.step(first + 1)
    agent.becomes("parked")
    assert len(agent.model.steps) == first + 2


def check_a_stop_ends_the_turn(agent):
    first = len(agent.model.steps)
    working = agent.model.will_hold("exec_command", cmd=": > refused")
    send(agent, "Make the file")
    agent.model.step(first)
    agent.stop("wrong branch")
    working.set()
    agent.becomes("parked")
    assert (agent.state().stop, len(agent.model.steps)) == ("obeyed", first + 1)
    agent.resume("The branch is mended")
    assert agent.model.hears("The branch is mended") is agent.model.step(first + 1)
    agent.becomes("parked")
    assert not (agent.testbed.project / "refused").exists()


def test_the_app_server_wakes_with_the_mail_and_ends_a_stopped_turn(testbed):
    agent = idle_agent(testbed, "codex", "--", "--sandbox", "workspace-write")
    assert "[morse] You have joined. Here:" in agent.model.step(0).text
    check_mail_is_a_tools_result(agent)
    activity.check_a_task_costs_take_and_done(agent)
    check_esc_repeats_no_mail_and_the_next_mail_wakes(agent)
    check_the_persons_late_answer_needs_no_wait(agent)
    check_a_stop_ends_the_turn(agent)


def test_a_silent_agent_shows_and_a_killed_one_takes_its_server_along(testbed):
    agent = idle_agent(testbed, "codex")
    testbed.tmux("set", "-s", "exit-empty", "off")  # or tmux may be ending at the next join
    folder = os.path.dirname(socket_of(agent))
    assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700
    activity.check_a_silent_agent_is_reminded_once_and_then_needs_a_person(agent)
    activity.check_a_crash_shows_and_the_resumed_agent_carries_on(agent)
    assert not os.path.exists(folder)
    interface(agent).kill()
    all_ends(agent, "crashed")


def test_the_persons_arguments_take_effect_and_usage_adds_up(testbed):
    own, added = testbed.folder / "own", testbed.folder / "added"
    own.mkdir()
    added.mkdir()
    words = ["--", "-m", "mine", "-s", "workspace-write", "-a", "never", "--add-dir", "../added"]
    words += ["-c", "model_reasoning_effort=low"]
    words += ["-c", f'sandbox_workspace_write.writable_roots=["{own}"]']
    roots = {str(own), str(added)}
    chosen = (str(testbed.project), "mine", "never", "low", "workspace-write", roots)
    agent = idle_agent(testbed, "codex", *words)
    activity.check_a_wake_carries_its_mail(agent)
    assert last_turns_settings(agent) == chosen

    agent.model.will_call("spawn_agent", message="Look around", fork_context=True)
    send(agent, "Delegate it")
    agent.model.step(4)
    agent.becomes("parked")

    before = len(agent.model.requests)
    agent.type("/compact")
    until(lambda: "compacted" in agent.screen().lower(), "the compaction")
    compactions = agent.model.requests[before:]
    send(agent, "Mail after the compaction")
    briefed = agent.model.hears("Mail after the compaction").text
    assert "[morse] You have joined. Here:" in briefed
    assert "end your turn: morse" in briefed
    agent.becomes("parked")

    agent.type("/quit")
    all_ends(agent, "offline")
    testbed.tmux("set", "-s", "exit-empty", "off")
    agent.end()
    agent.join("--resume", *words)
    agent.becomes("parked")
    assert servers(agent)
    activity.check_a_wake_carries_its_mail(agent)
    assert last_turns_settings(agent) == chosen
    counted = [r for r in agent.model.requests if r in agent.model.steps or r in compactions]
    activity.check_usage_is_what_the_model_reported(agent, counted)
    usage, tokens = agent.state().usage, agent.model.tokens
    assert (usage.context, usage.window) == (tokens.prompt + tokens.output, 258_400)

    first = len(agent.model.steps)
    agent.model.will_hold()
    send(agent, "Start something long")
    agent.model.step(first)
    os.killpg(interface(agent).ppid(), signal.SIGTERM)  # as `morse down` does
    all_ends(agent, "offline")


def test_a_rate_limit_shows_and_its_reset_wakes_and_a_lost_socket_leaves_the_queue(testbed):
    agent = idle_agent(testbed, "codex")
    agent.model.rate_limit = RateLimit(seconds=8)
    send(agent, "Try the rate limit")
    agent.reads("stuck")
    assert "rate limit" in agent.state().reason
    agent.model.rate_limit = None
    assert agent.model.hears("should be over").text.count("Try the rate limit") == 1
    agent.becomes("parked")

    agent.model.rate_limit = RateLimit(seconds=4, is_final=False)
    send(agent, "Try it again")
    agent.reads("stuck")
    assert (agent.presence(), "retrying" in agent.state().reason) == ("busy", True)
    agent.model.rate_limit = None
    agent.becomes("parked")
    assert agent.state().problem is None

    os.unlink(socket_of(agent))
    send(agent, "For the queue")
    assert "For the queue" not in agent.model.hears(NUDGE).text
    agent.becomes("parked")
    assert "codex queue" in take_the_logged_error(agent)
    servers(agent)[0].kill()
    all_ends(agent, "crashed")


def take_the_logged_error(agent):
    settings = Settings(agent.environment)
    (error,) = error_log.recent(settings)
    error_log.log_file(settings).unlink()
    return error.cause


def test_a_codex_whose_app_server_does_not_start_is_nudged_through_its_queue(testbed):
    agent = testbed.agent("backend", "codex")
    real = f"{os.environ['HARNESS_FOLDER']}/node_modules/.bin/codex"
    script = f'#!/bin/sh\ncase "$*" in *--listen*) exit 2;; esac\nexec {real} "$@"\n'
    save(testbed.folder / "changed/codex", script).chmod(0o755)
    agent.environment["PATH"] = f"{testbed.folder}/changed:{agent.environment['PATH']}"
    agent.join()
    agent.becomes("parked")
    assert "it did not start" in take_the_logged_error(agent)
    send(agent, "For the queue")
    assert "For the queue" not in agent.model.hears(NUDGE).text
    agent.becomes("parked")
    agent.kill()
    all_ends(agent, "crashed")
