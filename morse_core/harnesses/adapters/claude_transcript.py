"""Reads usage and retries from Claude Code's transcripts."""

from pathlib import Path
from typing import Any, NamedTuple

from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.hooks.transcripts import State
from morse_core.types.agents import Usage

_KINDS = (b'"assistant"', b'"api-request"', b'"compact_boundary"', b'"cost-state"')
_REPLIES_REMEMBERED = 20


class Figures(NamedTuple):
    usage: dict[str, Usage]
    """The conversation's totals by its id, with its subagents' included."""
    attempts: int
    """How many times the latest request has been sent without an answer."""


async def read(hook: Hook) -> Figures:
    """Returns what the transcripts of the hook's conversation say so far."""
    given = hook.payload.get("transcript_path")
    if not given:
        return Figures({}, 0)
    path, transcripts = Path(given), await hook.transcripts()
    own, is_whole = transcripts.read(path, _fold, containing=_KINDS)
    subagents = [
        transcripts.read(other, _fold, containing=_KINDS).state
        for other in (path.parent / path.stem).glob("subagents/**/agent-*.jsonl")
    ]
    usage = Usage.total(Usage(*state.get("totals", ())) for state in (own, *subagents))
    if not is_whole:  # the rest would be out of date
        return Figures({path.stem: usage}, 0)
    window = (hook.payload.get("context_window") or {}).get("context_window_size")
    usage = usage._replace(context=own.get("context"), window=window, cost=own.get("cost"))
    return Figures({path.stem: usage}, own.get("attempts", 0))


def _fold(state: State, line: dict[str, Any]) -> None:
    match line["type"]:
        case "assistant":
            state["attempts"] = 0
            if line["message"]["model"] != "<synthetic>":  # Claude Code's own, such as an error
                _add_reply(state, line["message"])
        case "api-request":
            is_repeat = line["requestDigest"] == state.get("request")
            state["attempts"] = state["attempts"] + 1 if is_repeat else 1
            state["request"] = line["requestDigest"]
        case "system":
            state["context"] = int(line["compactMetadata"]["postTokens"])
        case "cost-state" if not line.get("hasUnknownModelCost"):
            state["cost"] = float(line["totalCostUSD"])


def _add_reply(state: State, message: dict[str, Any]) -> None:
    """Adds a reply's tokens. It has a line for each block, and the last one's figures count."""
    told = message["usage"]
    sent = int(told["input_tokens"]) + int(told.get("cache_creation_input_tokens") or 0)
    cached = int(told.get("cache_read_input_tokens") or 0)
    figures = [sent, int(told["output_tokens"]), cached]
    recent = state.get("recent", {})
    counted = recent.pop(message["id"], (0, 0, 0))
    totals = zip(state.get("totals", (0, 0, 0)), counted, figures, strict=True)
    state["totals"] = [total - old + new for total, old, new in totals]
    state["recent"] = dict([*recent.items(), (message["id"], figures)][-_REPLIES_REMEMBERED:])
    state["context"] = sent + cached
