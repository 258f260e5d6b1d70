import json
import os

import pytest

from morse_core.harnesses.hooks import error_log
from morse_core.harnesses.hooks.transcripts import Transcripts
from tests.harnesses.workspace import save
from tests.support import eventually


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as transcript:
        transcript.writelines(f"{json.dumps(line)}\n" for line in lines)


def collect(state, line):
    state["seen"] = [*state.get("seen", []), line["n"]]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def read(log, **options):
    return Transcripts(log.parent / "agent", **options).read(log, collect)


def test_each_whole_line_is_read_once(log):
    assert read(log) == ({}, True)
    save(log, '{"n": 1}\n{"n": 2')
    assert read(log) == read(log) == ({"seen": [1]}, True)
    save(log, '{"n": 1}\n{"n": 23}\n')
    assert read(log).state == {"seen": [1, 23]}


def test_lines_that_were_read_are_not_read_again(log):
    append(log, *({"n": n} for n in range(500)))
    read(log)
    save(log, log.read_text().replace('"n": 250', '"n": 999'))
    assert read(log).state == {"seen": list(range(500))}


def test_a_damaged_line_is_skipped(log):
    save(log, b'\xef\xbb\xbf{"n": 1}\r\n\n{"n\n[]\n\xff\n{"m": 0}\n{"n": 2}\n')
    assert read(log).state == {"seen": [1, 2]}


@pytest.mark.parametrize("numbers", [[], [7], [7, 8], [7, 8, 9]])
def test_a_file_that_was_cut_short_or_replaced_is_read_from_its_start(log, numbers):
    append(log, {"n": 1}, {"n": 2})
    read(log)
    log.unlink()
    append(log, *({"n": n} for n in numbers))
    assert read(log).state.get("seen", []) == numbers


def test_a_read_that_runs_out_of_time_carries_on_at_the_next(log):
    append(log, {"n": 1}, {"n": 2}, {"n": 3})
    assert read(log, seconds=-1) == ({"seen": [1]}, False)
    assert read(log) == ({"seen": [1, 2, 3]}, True)


def test_two_reads_at_once_count_no_line_twice(log):
    overtaken = []

    def fold(state, line):
        if not overtaken:
            overtaken.append(True)
            Transcripts(log.parent).read(log, fold)
        collect(state, line)

    append(log, {"n": 1}, {"n": 2})
    for _ in range(2):
        assert Transcripts(log.parent).read(log, fold).state == {"seen": [1, 2]}


def reply(message_id, output=7, model="opus"):
    usage = {"input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": output}
    usage["cache_read_input_tokens"] = 3000
    return {"type": "assistant", "message": {"id": message_id, "model": model, "usage": usage}}


def backend(workspace):
    return next(a for a in workspace.json("roster")["agents"] if a["name"] == "backend")


def usage_after(workspace, transcript, event="Stop"):
    payload = {"transcript_path": str(transcript), "context_window": {"context_window_size": 9000}}
    workspace.hook("claude", event, payload=payload)
    assert error_log.recent(workspace.settings) == []
    return backend(workspace).get("usage")


def test_claude_codes_usage_adds_up_over_blocks_subagents_and_conversations(joined, log):
    append(log, reply("a", output=1), reply("a"), reply("b"), reply("c", model="<synthetic>"))
    append(log.parent / "log/subagents/agent-1.jsonl", reply("d"))
    totals = {"input": 360, "output": 21, "cached": 9000, "window": 9000}
    assert usage_after(joined, log) == totals | {"context": 3120}
    compacted = {"subtype": "compact_boundary", "compactMetadata": {"postTokens": 500}}
    append(log, {"type": "system"} | compacted, {"type": "cost-state", "totalCostUSD": 0.25})
    assert usage_after(joined, log, "SessionEnd") == totals | {"context": 500, "cost": 0.25}
    append(cleared := log.with_name("cleared.jsonl"), reply("e"))
    more = {"input": 480, "output": 28, "cached": 12_000, "context": 3120, "cost": 0.25}
    assert usage_after(joined, cleared) == totals | more


def test_a_transcript_that_cannot_be_read_is_logged_and_costs_no_notice(joined, tmp_path):
    joined.send("hello")
    assert "hello" in joined.hook("claude", "Stop", payload={"transcript_path": str(tmp_path)})
    assert "Cannot record its usage" in error_log.recent(joined.settings)[0].cause
    assert "usage" not in backend(joined)


def test_the_watcher_shows_retries_until_a_reply_comes_and_records_that_reply(joined, log):
    variables = {"MORSE_LAUNCH": str(joined.home), "MORSE_HARNESS_PID": str(os.getpid())}
    variables["MORSE_IDLE"] = "wake"
    joined.hook("claude", "UserPromptSubmit", **variables)
    append(log, *[{"type": "api-request", "requestDigest": "same"}] * 3)
    process = joined.start("hook", "claude", "--watch", MORSE_AGENT="backend", **variables)
    event = {"hook_event_name": "Stop", "session_id": "s1", "transcript_path": str(log)}
    process.stdin.write(json.dumps(event))
    process.stdin.close()
    eventually(lambda: backend(joined)["activity"] == "stuck")
    assert "is retrying" in joined.out("status")
    joined.hook("claude", "Stop", **variables)
    assert backend(joined)["activity"] == "idle"
    append(log, reply("late"))
    eventually(lambda: backend(joined).get("usage", {}).get("output") == 7)
