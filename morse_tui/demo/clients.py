"""Clients through which a scripted agent calls the real tools: in process, or in a subprocess."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from morse_core import __version__, service
from morse_core.config import environment
from morse_core.errors import MorseError
from morse_core.harnesses.clients import McpClient
from morse_core.mcp_server.toolbox import Call, Toolbox
from morse_core.system.clock import Clock
from morse_core.work.project import Project

Result = dict[str, Any]

_LONGEST_LINE = 1024 * 1024


class ToolClient(Protocol):
    async def open(self) -> None: ...

    async def call(self, tool: str, arguments: Mapping[str, object]) -> Result: ...

    async def close(self) -> None: ...


class InProcessClient:
    """Calls the toolbox of `morse mcp` in this process, which spares importing the MCP SDK."""

    def __init__(self, environ: Mapping[str, str], folder: Path, clock: Clock) -> None:
        self._room = service.connect(environ=environ, folder=folder, clock=clock)
        self._toolbox = Toolbox(self._room, Project(self._room, folder))

    async def open(self) -> None:
        await self._toolbox.start()

    async def call(self, tool: str, arguments: Mapping[str, object]) -> Result:
        call = Call(McpClient())
        try:
            result: Result = json.loads(await self._toolbox.call(call, tool, arguments))
        except BaseException:
            self._toolbox.lost(call)
            raise
        if call.handover:
            call.handover.keep()
        return result

    async def close(self) -> None:
        await self._room.close()


class SubprocessClient:
    """Calls a real `morse mcp` process, which the demo can kill and then start again."""

    def __init__(self, environ: Mapping[str, str], folder: Path) -> None:
        self._environ, self._folder = dict(environ), folder
        self._process: asyncio.subprocess.Process | None = None
        self._reading: asyncio.Task[None] | None = None
        self._numbers = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Result]] = {}

    async def open(self) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "morse_tui.cli", "mcp"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=environment.for_demo(os.environ) | self._environ,
            cwd=self._folder,
            limit=_LONGEST_LINE,
        )
        self._reading = asyncio.create_task(self._read(self._process))
        client = {"name": "morse-demo", "version": __version__}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        await self._request("initialize", hello)
        self._write(method="notifications/initialized")

    async def call(self, tool: str, arguments: Mapping[str, object]) -> Result:
        answer = await self._request("tools/call", {"name": tool, "arguments": arguments})
        text = answer["content"][0]["text"]
        if answer.get("isError"):
            raise MorseError(text)
        result: Result = json.loads(text)
        return result

    async def close(self) -> None:
        """Sends SIGKILL, so that the agent dies without leaving the room."""
        process, self._process = self._process, None
        if process and process.stdin and self._reading:
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            await asyncio.gather(process.wait(), self._reading)

    async def _request(self, method: str, params: Mapping[str, object]) -> Result:
        number = next(self._numbers)
        self._pending[number] = asyncio.get_running_loop().create_future()
        try:
            self._write(id=number, method=method, params=params)
            return await self._pending[number]
        except asyncio.CancelledError:
            with suppress(MorseError):
                self._write(method="notifications/cancelled", params={"requestId": number})
            raise
        finally:
            del self._pending[number]

    def _write(self, **message: object) -> None:
        process = self._process
        if not (process and process.stdin and process.returncode is None):
            raise _ended()
        process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        while process.stdout and (line := await process.stdout.readline()).endswith(b"\n"):
            message = json.loads(line)
            if (future := self._pending.get(message.get("id"))) and not future.done():
                if "error" in message:
                    future.set_exception(MorseError(message["error"]["message"]))
                else:
                    future.set_result(message["result"])
        for future in self._pending.values():
            if not future.done():
                future.set_exception(_ended())


def _ended() -> MorseError:
    return MorseError("The demo's `morse mcp` process has ended. Check that the command runs.")
