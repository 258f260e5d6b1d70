"""Reads the tokens that Gemini CLI has used from its transcripts. They have no window or cost."""

from pathlib import Path
from typing import Any

from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.hooks.transcripts import State
from morse_core.types.agents import Usage

_REMEMBERED_REPLIES = 100


async def totals(hook: Hook) -> dict[str, Usage]:
    """Returns the running totals of the conversation and of each subagent, by transcript."""
    if not hook.payload.get("transcript_path"):
        return {}
    own, reader = Path(hook.payload["transcript_path"]), await hook.transcripts()
    subagents = (own.parent / str(hook.payload.get("session_id"))).glob("*.jsonl")
    found = {}
    for path in (own, *subagents):
        state = reader.read(path, _add_reply, containing=(b'"tokens"',)).state
        usage = Usage(**state.get("usage", {}))
        found[path.stem] = usage if path == own else usage._replace(context=None)
    return found


def _add_reply(state: State, line: dict[str, Any]) -> None:
    """Adds a reply's tokens once, although the reply is written again as its tool calls run."""
    tokens, counted = line["tokens"], state.get("counted", [])
    if line["id"] in counted:
        return
    so_far = state.get("usage", {})
    added = {
        "input": tokens["input"] - tokens["cached"] + tokens.get("tool", 0),
        "output": tokens["output"] + tokens.get("thoughts", 0),
        "cached": tokens["cached"],
    }
    sums = {name: so_far.get(name, 0) + figure for name, figure in added.items()}
    state["usage"] = sums | {"context": tokens["input"]}
    state["counted"] = [*counted, line["id"]][-_REMEMBERED_REPLIES:]
