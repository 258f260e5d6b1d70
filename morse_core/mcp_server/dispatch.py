"""Turns `tools/list` and `tools/call` into results, for the servers with and without the SDK."""

from collections.abc import Mapping
from typing import Any

from morse_core.mcp_server.calls import Calls, ReportProgress
from morse_core.mcp_server.schemas import (
    DESCRIPTIONS_IF_WOKEN,
    INSTRUCTIONS,
    INSTRUCTIONS_IF_WOKEN,
    TOOLS,
)
from morse_core.mcp_server.transport import INVALID_PARAMS, Message
from morse_core.text import one_line


class ProtocolError(Exception):
    """Refuses a request with a JSON-RPC error. A tool's own failure is a result instead."""

    def __init__(self, code: int, cause: str, data: object = None) -> None:
        super().__init__(cause)
        self.code, self.cause, self.data = code, cause, data


def instructions(*, is_woken: bool) -> str:
    return INSTRUCTIONS_IF_WOKEN if is_woken else INSTRUCTIONS


def list_tools(*, is_woken: bool = False) -> Message:
    reworded = DESCRIPTIONS_IF_WOKEN if is_woken else {}
    tools = [
        {
            "name": name,
            "description": reworded.get(name, tool.description),
            "inputSchema": tool.schema,
            "annotations": {
                "readOnlyHint": tool.is_read_only,
                "destructiveHint": False,
                "openWorldHint": False,
            },
        }
        for name, tool in TOOLS.items()
    ]
    return {"tools": tools}


async def call_tool(
    calls: Calls,
    request_id: object,
    tool: str,
    arguments: Mapping[str, Any] | None,
    *,
    client_name: str | None,
    report_progress: ReportProgress | None,
) -> Message:
    """Runs a tool and returns its result. Raises `ProtocolError` if there is no such tool."""
    if tool not in TOOLS:
        cause = f"There is no tool '{one_line(tool, 40)}'. Use: {', '.join(TOOLS)}."
        raise ProtocolError(INVALID_PARAMS, cause)
    text, is_error = await calls.result(
        request_id, tool, arguments or {}, client_name=client_name, report_progress=report_progress
    )
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
