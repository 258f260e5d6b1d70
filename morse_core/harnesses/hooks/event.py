"""One run of `morse hook`: the event that it was given, and the ways in which it may answer."""

import asyncio
import json
import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morse_core.errors import InputError, StoreError
from morse_core.rules.notices import Notice
from morse_core.service import procedures

if TYPE_CHECKING:
    from morse_core.service.interfaces import Room

PROMPT_FILE = "prompt.md"
POLL_SECONDS = 2.0


class Hook:
    def __init__(
        self,
        room: "Room",
        name: str,
        payload: Mapping[str, Any],
        *,
        morse: list[str],
        by_project: bool,
    ) -> None:
        self.room, self.name, self.payload = room, name, payload
        self.settings = room.settings
        self.morse = morse
        """The command that runs morse."""
        self.by_project = by_project
        """The hook was installed by `morse init`, not by `morse join`."""
        self.turns = room.turns(name)
        self.event = payload.get("hook_event_name")

    @property
    def launch_folder(self) -> Path | None:
        """Where `morse join` keeps the files of this launch."""
        folder = self.settings.get("MORSE_LAUNCH")
        return Path(folder) if folder else None

    async def prompt(self) -> str:
        """The protocol, for a harness that takes it from a hook."""
        if self.launch_folder:
            return (self.launch_folder / PROMPT_FILE).read_text(encoding="utf-8")
        if not self.by_project:
            return ""
        from morse_core.harnesses import prompt

        return prompt.text(self.name, await self.room.queries.room_name(), self.settings.operator)

    async def tell(self, notice: Notice | None, write: Callable[[str], object]) -> None:
        await procedures.deliver(self.turns, notice, write, shell=self.settings.uses_shell)

    def add_context(self, text: str) -> None:
        if text:
            context = {"hookEventName": self.event, "additionalContext": text}
            write(json.dumps({"hookSpecificOutput": context}))

    def continue_turn(self, text: str) -> None:
        write(json.dumps({"decision": "block", "reason": text}))

    async def start_session(self) -> None:
        """Teaches the protocol. Unless morse will wake the agent, it also gives what is due."""
        prompt = await self.prompt()
        # Compaction starts a session in the middle of a task.
        is_seam = self.payload.get("source") != "compact" and not self.settings.is_woken
        try:
            notice = await self.turns.start() if is_seam else None
        except Exception:
            self.add_context(prompt)
            raise
        await self.tell(notice, lambda text: self.add_context(f"{prompt}\n\n{text}".strip()))
        if notice is None:
            self.add_context(prompt)

    async def next_wake(self, *, quote: bool) -> Notice | None:
        """`None` once a newer watcher has taken over, or the harness has gone."""
        waking = asyncio.create_task(self._wake(quote))
        orphaned = asyncio.create_task(self._harness_gone())
        done, pending = await asyncio.wait([waking, orphaned], return_when="FIRST_COMPLETED")
        for task in pending:
            task.cancel()
            await asyncio.wait([task])
        return (waking if waking in done else orphaned).result()

    async def _wake(self, quote: bool) -> Notice | None:
        from morse_core.harnesses.hooks import error_log

        record = cache(partial(error_log.record, self.settings, "morse hook --watch"))
        while True:
            try:
                return await self.turns.wake(quote=quote)
            except StoreError as error:  # a locked or full store must not leave the agent deaf
                record(str(error))
                await asyncio.sleep(POLL_SECONDS)

    async def _harness_gone(self) -> None:
        import psutil

        pid = self.settings.get("MORSE_HARNESS_PID") or ""
        if not pid.isdecimal():
            raise InputError("--watch is for a harness that `morse join` started.")
        try:
            harness = psutil.Process(int(pid))
            while harness.is_running() and harness.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(POLL_SECONDS)
        except psutil.NoSuchProcess:
            pass


def write(text: str, descriptor: int = 1) -> None:
    """Unbuffered, so that a closed pipe fails here and not as Python exits."""
    data = f"{text}\n".encode()
    while data:
        data = data[os.write(descriptor, data) :]
