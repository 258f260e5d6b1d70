"""Reads usage, rate limits and the ends of turns from Codex's transcripts."""

import json
import re
import time
from pathlib import Path
from typing import NamedTuple

from morse_core.harnesses.documents import Document
from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.hooks.transcripts import State
from morse_core.types.agents import Usage

_LINES = (
    b'"session_meta"',
    b'"token_usage_record"',
    b'"token_count"',
    b'"task_',
    b'"turn_aborted"',
)
_TOKENS = ("input_tokens", "cached_input_tokens", "output_tokens")
# The transcript spells an error's kind in snake case, and the app server in camel case.
_RATE_LIMIT = re.compile(r"(usage|rate)_?limit|\b429\b", re.IGNORECASE)


class Transcript(NamedTuple):
    usage: Usage
    ended_turn: str | None
    """The id of the latest turn, if that turn is over."""
    error: Document | None
    """The error that ended that turn."""
    resets_in: float | None
    """The seconds until every rate limit that is used up has reset."""


async def read(hook: Hook, key: str = "transcript_path") -> Transcript:
    """Reads the transcript that a hook's event names. It tells nothing until all is read."""
    state: State = {}
    if path := hook.payload.get(key):
        reading = (await hook.transcripts()).read(Path(path), _fold, containing=_LINES)
        state = reading.state if reading.is_whole else {}
    usage = Usage(context=state.get("context"), window=state.get("window"))
    if tokens := state.get("own") or state.get("total"):
        sent, cached, output = tokens
        usage = usage._replace(input=sent - cached, cached=cached, output=output)
    resets_in = state["resets_at"] - time.time() if state.get("resets_at") else None
    return Transcript(usage, state.get("ended_turn"), state.get("error"), resets_in)


def is_rate_limit(error_kind: object) -> bool:
    return bool(_RATE_LIMIT.search(json.dumps(error_kind)))


def _fold(state: State, line: Document) -> None:
    payload = line["payload"]
    match payload["type"] if line["type"] == "event_msg" else line["type"]:
        case "session_meta":
            state.setdefault("thread", payload["id"])
        # A fork or a subagent inherits its parent's lines, and with them the parent's `total`.
        case "token_usage_record" if payload["thread_id"] == state["thread"]:
            so_far = zip(state.get("own", [0] * len(_TOKENS)), _TOKENS, strict=True)
            state["own"] = [count + payload["usage"][name] for count, name in so_far]
        case "token_usage_record":
            state.setdefault("own", [0] * len(_TOKENS))
        case "token_count":
            _fold_token_count(state, payload)
        case "task_started":
            state.update(ended_turn=None, error=None)
        case "task_complete" | "turn_aborted":
            state.update(ended_turn=payload["turn_id"], error=payload.get("error"))


def _fold_token_count(state: State, payload: Document) -> None:
    if info := payload.get("info"):
        state["total"] = [info["total_token_usage"][name] for name in _TOKENS]
        state["context"] = info["last_token_usage"]["total_tokens"]
        state["window"] = info.get("model_context_window")
    if limits := payload.get("rate_limits"):
        windows = filter(None, (limits.get("primary"), limits.get("secondary")))
        resets = [
            window.get("resets_at") or 0 for window in windows if window["used_percent"] >= 100
        ]
        state["resets_at"] = max(resets, default=None)
