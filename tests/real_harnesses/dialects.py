"""One scripted reply, as each model API streams it."""

import json
import uuid
from typing import Any, NamedTuple

Event = dict[str, Any]


class Reply(NamedTuple):
    """Calls the tool whose name ends in `tool`. With no tool, it ends the turn."""

    tool: str | None = None
    arguments: dict[str, Any] = {}  # noqa: RUF012 - never changed
    namespace: str | None = None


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


def _anthropic(reply: Reply) -> list[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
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
    content = [{"type": "output_text", "text": "Done."}]
    item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
    if reply.tool:
        item = {"type": "function_call", "call_id": _id("call"), "name": reply.tool}
        item |= {"arguments": json.dumps(reply.arguments), "namespace": reply.namespace}
    if reply.tool == "apply_patch":  # its input is plain text
        item = {"type": "custom_tool_call", "call_id": _id("call"), "name": reply.tool}
        item |= reply.arguments
    response = {"id": _id("resp")}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _chat_completions(reply: Reply) -> list[Event]:
    delta: Event = {"role": "assistant", "content": "Done."}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
    chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "model": "scripted"}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [end], "usage": usage},
    ]


def _gemini(reply: Reply) -> list[Event]:
    call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [call if reply.tool else {"text": "Done."}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
