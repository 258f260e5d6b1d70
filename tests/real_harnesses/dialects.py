"""One scripted reply, as each model API streams it."""

import json
import time
import uuid
from typing import Any, NamedTuple

Event = dict[str, Any]


class Tokens(NamedTuple):
    """What one reply reports. The prompt is `input`, `cached` and `written` together."""

    input: int = 1
    output: int = 1
    cached: int = 0
    written: int = 0
    """The tokens written to the cache. Only Anthropic's API tells them apart from `input`."""

    @property
    def prompt(self) -> int:
        return self.input + self.cached + self.written


class RateLimit(NamedTuple):
    seconds: int = 1
    """The time until it resets."""
    is_final: bool = True
    """Whether it is a spent quota, which is not worth a retry."""


class Reply(NamedTuple):
    """Calls the tool whose name ends in `tool`. With no tool, it ends the turn."""

    tool: str | None = None
    arguments: dict[str, Any] = {}  # noqa: RUF012 - never changed
    namespace: str | None = None
    text: str = "Done."
    tokens: Tokens = Tokens()


def tools(body: dict[str, Any]) -> dict[str, str | None]:
    """The name of each tool on offer, with its namespace."""
    found = {}
    for tool in body.get("tools") or []:
        tool = tool.get("function") or tool.get("custom") or tool
        inner = tool.get("functionDeclarations") or tool.get("tools")
        namespace = tool.get("name") if inner else None
        found |= {each.get("name", ""): namespace for each in inner or [tool]}
    return found


def stream(path: str, reply: Reply) -> list[Event]:
    if "/messages" in path:
        return _anthropic(reply)
    if "/chat/completions" in path:
        return _chat_completions(reply)
    return _openai(reply) if "/responses" in path else _gemini(reply)


def refusal(path: str, limit: RateLimit) -> tuple[Event, dict[str, str]]:
    """Returns the body and the headers of a 429."""
    error: Event = {"message": "scripted rate limit"}
    headers = {"retry-after": str(limit.seconds), "x-should-retry": json.dumps(not limit.is_final)}
    if "/messages" in path:
        error["type"] = "rate_limit_error"
    elif "/chat/completions" in path:
        error["type"] = error["code"] = (
            "insufficient_quota" if limit.is_final else "rate_limit_exceeded"
        )
    elif "/responses" in path:
        resets_at = int(time.time()) + limit.seconds
        error["type"] = "usage_limit_reached" if limit.is_final else "rate_limit_exceeded"
        error["resets_at"] = resets_at
        headers["x-codex-primary-used-percent"] = "100"
        headers["x-codex-primary-window-minutes"] = "300"
        headers["x-codex-primary-reset-at"] = str(resets_at)
    else:
        kind = "type.googleapis.com/google.rpc."
        daily = {"@type": f"{kind}QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
        retry = {"@type": f"{kind}RetryInfo", "retryDelay": f"{limit.seconds}s"}
        details = [daily if limit.is_final else retry]
        error |= {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}
    return {"type": "error", "error": error}, headers


def _anthropic(reply: Reply) -> list[Event]:
    usage = {
        "input_tokens": reply.tokens.input,
        "output_tokens": reply.tokens.output,
        "cache_read_input_tokens": reply.tokens.cached,
        "cache_creation_input_tokens": reply.tokens.written,
    }
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": _id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(reply: Reply) -> list[Event]:
    content = [{"type": "output_text", "text": reply.text}]
    item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
    if reply.tool:
        item = {"type": "function_call", "call_id": _id("call"), "name": reply.tool}
        item |= {"arguments": json.dumps(reply.arguments), "namespace": reply.namespace}
    if reply.tool == "apply_patch":  # its input is plain text
        item = {"type": "custom_tool_call", "call_id": _id("call"), "name": reply.tool}
        item |= reply.arguments
    response = {"id": _id("resp")}
    usage = {
        "input_tokens": reply.tokens.prompt,
        "input_tokens_details": {"cached_tokens": reply.tokens.cached},
        "output_tokens": reply.tokens.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.tokens.prompt + reply.tokens.output,
    }
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _chat_completions(reply: Reply) -> list[Event]:
    delta: Event = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
    chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "model": "scripted"}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {
        "prompt_tokens": reply.tokens.prompt,
        "prompt_tokens_details": {"cached_tokens": reply.tokens.cached},
        "completion_tokens": reply.tokens.output,
        "total_tokens": reply.tokens.prompt + reply.tokens.output,
    }
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [end], "usage": usage},
    ]


def _gemini(reply: Reply) -> list[Event]:
    call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
    usage = {
        "promptTokenCount": reply.tokens.prompt,
        "cachedContentTokenCount": reply.tokens.cached,
        "candidatesTokenCount": reply.tokens.output,
        "totalTokenCount": reply.tokens.prompt + reply.tokens.output,
    }
    return [{"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}]


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
