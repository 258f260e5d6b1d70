"""A scripted agent. Between scripted steps it listens, replies, and mends what is sent back."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from morse_core import names
from morse_core.errors import MorseError
from morse_tui.demo.clients import Result, ToolClient
from morse_tui.demo.hooks import ScriptedHooks
from morse_tui.demo.shop import Checkout

_PARK_SECONDS = 600
_GLANCE_SECONDS = 1


class ScriptedAgent:
    def __init__(
        self,
        name: str,
        client: ToolClient,
        hooks: ScriptedHooks,
        tasks: asyncio.TaskGroup,
        worktree: Checkout | None,
    ) -> None:
        self.name, self._client, self._tasks = name, client, tasks
        self._hooks, self._worktree = hooks, worktree
        self._is_working = False
        self.mends: dict[int, Mapping[str, str]] = {}
        """The files to write if a task is sent back, by its id. Any other review is only noted."""
        self.has_mended = asyncio.Event()
        self._finished: dict[str, int] = {}
        """The ids of the tasks that this agent has finished, by their threads."""
        self._done_note: str | None = None
        self._doing = "I have not started yet."
        self._parking: asyncio.Task[None] | None = None
        self._may_work = asyncio.Event()
        self._may_work.set()
        self._mail: asyncio.Queue[Result] = asyncio.Queue()

    async def join(self) -> None:
        await self._client.open()
        await self._handle((await self.call("register"))["messages"])
        self.start_parking()

    async def kill(self) -> None:
        await self.stop_parking()
        await self._client.close()

    async def work(self) -> None:
        """Starts a turn. Until `rest`, the agent reads as working, and parks only to take mail."""
        await self._hooks.start_turn()
        await self._listen_as(is_working=True)

    async def rest(self, last_words: str | None = None) -> None:
        """Parks from now on. With `last_words`, the turn is reported as ended."""
        if last_words:
            await self._hooks.end_turn(last_words)
        await self._listen_as(is_working=False)

    def start_parking(self) -> None:
        self._parking = self._parking or self._tasks.create_task(self._park())

    async def stop_parking(self) -> None:
        """Stops parking, as an agent does in the middle of a task."""
        task, self._parking = self._parking, None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def call(self, tool: str, **arguments: object) -> Result:
        """Calls a tool. A stopped agent first parks until it is resumed."""
        if tool != "wait" and not self._may_work.is_set():
            self.start_parking()
            await self._may_work.wait()
        return await self._call(tool, **arguments)

    async def status(self, status: str, note: str) -> None:
        self._doing = f"I am {status}: {note}."
        self._done_note = note if status == "done" else None
        await self.call("status", status=status, note=note)

    async def add_task(self, title: str, **more: object) -> int:
        return int((await self.call("task", action="add", title=title, **more))["task"]["id"])

    async def move_task(self, action: str, task_id: int, **more: object) -> None:
        """Moves a task, and ignores a refusal, since the person may have ended the task first."""
        with suppress(MorseError):
            task = (await self.call("task", action=action, id=task_id, **more))["task"]
            self._doing = f"My latest task is {task['state']}: {task['title']}."
            if action == "done":
                self._finished[names.thread_id(task_id)] = task_id
            await self._hooks.report_usage()

    async def send(self, to: str, body: str, **more: object) -> str:
        """Sends a message, and returns its thread's id."""
        return str((await self.call("send", to=to, body=body, **more))["sent"]["thread_id"])

    async def ask(self, to: str, body: str, timeout: float = _PARK_SECONDS) -> Result:
        """Asks a question and waits for the outcome, through any mail that interrupts the wait."""
        result = await self.call("ask", to=to, body=body, timeout_seconds=timeout)
        while True:
            await self._handle(result.get("inbox", ()))
            if result["outcome"] != "interrupted":
                return result
            thread_id = result["thread_id"]
            result = await self.call("wait", thread_id=thread_id, timeout_seconds=timeout)

    async def receive(self, sender: str, kind: str) -> Result:
        """Waits for a message of this sender and kind, and discards those before it."""
        while True:
            message = await self._mail.get()
            if (message["from"], message["kind"]) == (sender, kind):
                return message

    async def reply(self, message: Result, body: str) -> None:
        await self.call("reply", thread_id=message["thread_id"], body=body, to=message["from"])

    async def _call(self, tool: str, **arguments: object) -> Result:
        result = await self._client.call(f"morse_{tool}", arguments)
        if result.get("stopped"):
            self._may_work.clear()
        else:
            self._may_work.set()
        return result

    async def _listen_as(self, *, is_working: bool) -> None:
        if is_working != self._is_working:
            self._is_working = is_working
            if self._parking:
                await self.stop_parking()
                self.start_parking()

    async def _park(self) -> None:
        while True:
            seconds = _PARK_SECONDS
            if self._is_working and self._may_work.is_set():
                await self._hooks.until_wanted()
                seconds = _GLANCE_SECONDS
            await self._handle((await self.call("wait", timeout_seconds=seconds))["messages"])

    async def _handle(self, messages: Iterable[Result]) -> None:
        for message in messages:
            if task_id := self._finished.get(message["thread_id"]):
                # Mending waits while the agent is stopped, and only the park hears a resume.
                self._tasks.create_task(self._mend(task_id, message))
            else:
                await self._answer(message)

    async def _answer(self, message: Result) -> None:
        """Answers a message from the person, and queues any other for `receive`."""
        if message.get("person"):
            body = f"Heard you, though I only follow a script. {self._doing}"
            await self._call("reply", thread_id=message["thread_id"], body=body, to=message["from"])
        else:
            self._mail.put_nowait(message)

    async def _mend(self, task_id: int, message: Result) -> None:
        """Takes a task that `message` has sent back, changes its code, and finishes it again."""
        try:
            taken = await self.call("task", action="take", id=task_id)
        except MorseError:  # the task is still done, so this is only talk about it
            await self._answer(message)
            return
        note = "I only follow a script, so nothing has changed."
        if self._worktree and taken.get("conflicts"):
            self._worktree.keep_both_sides(taken["conflicts"])
            note = "I mended the conflict, keeping both sides."
        elif self._worktree and task_id in self.mends:
            self._worktree.write(self.mends.pop(task_id))
            note = "Mended as you asked."
        elif self._worktree:
            self._worktree.note_review(self.name, message["body"])
            note = "I only follow a script, so I put your review in my notes."
        await self.move_task("done", task_id, note=note)
        if self._done_note:
            await self.status("done", self._done_note)
        self.has_mended.set()
