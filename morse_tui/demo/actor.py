"""A scripted agent. Between its lines it parks like any other, and answers the person."""

import asyncio
from collections.abc import Iterable

from morse_core.settings import DEFAULT_OPERATOR
from morse_tui.demo.lines import Line, Result

_PARK_SECONDS = 600


class Actor:
    def __init__(self, name: str, line: Line, company: asyncio.TaskGroup) -> None:
        self.name, self._line, self._company = name, line, company
        self._doing = "I have not started yet."
        self._listening: asyncio.Task[None] | None = None
        self._mail: asyncio.Queue[Result] = asyncio.Queue()

    async def arrive(self) -> None:
        await self._line.open()
        await self._hear((await self.call("register"))["messages"])
        self.listen()

    async def die(self) -> None:
        await self.look_away()
        await self._line.close()

    def listen(self) -> None:
        self._listening = self._listening or self._company.create_task(self._park())

    async def look_away(self) -> None:
        """Stops parking, as an agent does in the middle of a task."""
        task, self._listening = self._listening, None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def call(self, tool: str, **arguments: object) -> Result:
        return await self._line.call(f"morse_{tool}", arguments)

    async def status(self, status: str, note: str) -> None:
        self._doing = f"I am {status}: {note}."
        await self.call("status", status=status, note=note)

    async def send(self, to: str, body: str, **more: object) -> str:
        """Returns the thread's id."""
        return str((await self.call("send", to=to, body=body, **more))["sent"]["thread_id"])

    async def ask(self, to: str, body: str, patience: float = _PARK_SECONDS) -> Result:
        """Resumes the ask whenever other mail interrupts it."""
        result = await self.call("ask", to=to, body=body, timeout_seconds=patience)
        while True:
            await self._hear(result.get("inbox", ()))
            if result["outcome"] != "interrupted":
                return result
            thread_id = result["thread_id"]
            result = await self.call("wait", thread_id=thread_id, timeout_seconds=patience)

    async def receive(self, sender: str, kind: str) -> Result:
        """The next such message. The script has no use for those before it."""
        while True:
            message = await self._mail.get()
            if (message["from"], message["kind"]) == (sender, kind):
                return message

    async def reply(self, message: Result, body: str) -> None:
        await self.call("reply", thread_id=message["thread_id"], body=body, to=message["from"])

    async def _park(self) -> None:
        while True:
            await self._hear((await self.call("wait", timeout_seconds=_PARK_SECONDS))["messages"])

    async def _hear(self, messages: Iterable[Result]) -> None:
        for message in messages:
            if message["from"] == DEFAULT_OPERATOR:
                await self.reply(
                    message, f"Heard you, though I only follow a script. {self._doing}"
                )
            else:
                self._mail.put_nowait(message)
