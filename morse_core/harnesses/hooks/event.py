"""One run of `morse hook`: the event that it was given, and the ways in which it may answer."""

import asyncio
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import lazy, limits
from morse_core.config import environment
from morse_core.errors import InputError, StoreError
from morse_core.harnesses import prompt
from morse_core.harnesses.hooks import edits, error_log, ownership
from morse_core.harnesses.hooks.transcripts import Transcripts
from morse_core.harnesses.info import HarnessInfo
from morse_core.rules.briefing import Occasion
from morse_core.rules.notices import Notice, Stop
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_core.text import one_line
from morse_core.types.agents import Usage

PROMPT_FILE = "prompt.md"
POLL_SECONDS = 2.0

_DETAIL_CHARS = 200
_SERVER_PATIENCE_SECONDS = 15
# Matches `morse wait` alone: it allows no character that could add a second command.
_WAIT_COMMAND = re.compile(r"""morse +wait( [\w .=:'"-]*)?""")

_OCCASIONS: dict[str, Occasion] = {"resume": "resumed", "compact": "compacted"}

Write = Callable[[str], object]


class Refusal(NamedTuple):
    """The decision that a tool call must not run."""

    reason: str
    ends_turn: bool
    """Whether the turn should end too, if the harness can do that."""


class Hook:
    """One event from a harness, with the steps from which an adapter builds its answer.

    The payload has Claude Code's keys, which most harnesses share and a plugin can imitate.
    """

    def __init__(
        self,
        room: Room,
        name: str,
        payload: Mapping[str, Any],
        *,
        harness: HarnessInfo,
        project: Path,
        morse: list[str],
        by_project: bool,
    ) -> None:
        self.room, self.name, self.payload = room, name, payload
        self.settings = room.settings
        self._harness, self._project = harness, project
        self._folder = Path(payload.get("cwd") or project)
        self.morse = morse
        """The command that runs morse."""
        self.by_project = by_project
        """Whether the hook was installed by `morse init`, not by `morse join`."""
        self.turns = room.turns(name, str(payload.get("agent_id") or "") or None)
        self.event = payload.get("hook_event_name")
        self.is_subagent = bool(payload.get("agent_id"))
        self.has_ended_turn = False

    @property
    def launch_folder(self) -> Path | None:
        """Where `morse join` keeps the files of this launch."""
        folder = self.settings.get("MORSE_LAUNCH")
        return Path(folder) if folder else None

    async def agent_folder(self) -> Path | None:
        """Returns the folder of this agent's launch files, or `None` until there is a store."""
        if not (self.room.url or self.room.path.exists()):
            return None
        room = await self.room.name()
        return ownership.agent_folder(self.settings, self.room.path, room, self.name)

    async def transcripts(self) -> Transcripts:
        """Returns a reader of the harness's transcripts, with a second to spend on them."""
        room = await self.room.name()
        return Transcripts(ownership.agent_folder(self.settings, self.room.path, room, self.name))

    async def prompt(self) -> str:
        """Returns the agent's instructions, for a harness that takes them from a hook."""
        if self.launch_folder:
            return (self.launch_folder / PROMPT_FILE).read_text(encoding="utf-8")
        if not self.by_project:
            return ""
        return prompt.text(self.name, await self.room.name(), self.settings.operator)

    async def tell(self, notice: Notice | None, write: Write) -> None:
        """Gives a notice, if there is one, to the harness through `write`."""
        await procedures.deliver(self.turns, notice, write, shell=self.settings.uses_shell)

    def add_context(self, text: str) -> None:
        """Answers with text that the harness adds to the model's context."""
        if text:
            context = {"hookEventName": self.event, "additionalContext": text}
            write(json.dumps({"hookSpecificOutput": context}))

    def continue_turn(self, text: str) -> None:
        """Answers a turn's end with text that makes the turn go on."""
        write(json.dumps({"decision": "block", "reason": text}))

    def deny_tool(self, refusal: Refusal, **more: object) -> None:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": refusal.reason}
        write(json.dumps({"hookSpecificOutput": {"hookEventName": self.event, **denial}, **more}))

    async def start_turn(self, write: Write, *, quote: bool = True) -> None:
        """Records that a turn has begun, and writes any notice that is due."""
        await self.tell(await self.turns.start(quote=quote, typed=self._is_typed()), write)
        await edits.record_worktree(self.turns, project=self._project, folder=self._folder)

    async def end_turn(self, *, quote: bool = True) -> Notice | None:
        """Records that a turn has ended, and returns any notice that should continue it."""
        self.has_ended_turn = True
        said = self.payload.get("last_assistant_message")
        return await self.turns.end(quote=quote, last_words=said if isinstance(said, str) else None)

    async def end_on_rate_limit(self, *causes: object, resets_in: float | None = None) -> None:
        """Records that a rate limit has ended a turn, so that the agent is woken after it."""
        self.has_ended_turn = True
        await self.turns.end_on_rate_limit(_detail(*causes), resets_in)

    async def record_usage(self, totals: Mapping[str, Usage]) -> None:
        told = [(source, usage) for source, usage in totals.items() if usage != Usage()]
        for first in range(0, len(told), limits.HISTORY):
            await self.turns.record_usage(dict(told[first : first + limits.HISTORY]))

    async def before_tool(self, write: Write | None) -> Refusal | None:
        """Writes any urgent mail, and returns a refusal if the tool call must not run.

        Give no `write` if the hook can add no text: urgent mail then waits for `after_tool`.
        """
        parks = not (self.settings.is_woken or self.is_subagent)
        if parks and self._is_park():  # the park itself tells of a stop, and hands over mail
            await self.turns.report(None)
            return None
        paths = edits.paths(self._harness, self.payload)
        # A hook answers once, and an edit's answer may be a refusal, so its mail waits too.
        found = await self.turns.before_tool(mail=write is not None and not paths)
        if isinstance(found, Stop):
            reason = found.text(parks=parks, shell=self.settings.uses_shell)
            return Refusal(reason, ends_turn=not parks)
        if write:
            await self.tell(found, write)
        held = await edits.refusal(
            self.turns, self.name, paths, project=self._project, folder=self._folder
        )
        return Refusal(held, ends_turn=False) if held else None

    async def after_tool(self, write: Write) -> None:
        await self.tell(await self.turns.after_tool(), write)

    async def report_permission(self, tool: object) -> None:
        await self.turns.report("permission", _detail(tool, self._command()))

    async def report_error(self, *causes: object) -> None:
        await self.turns.report("error", _detail(*causes))

    def _is_typed(self) -> bool:
        """Returns whether a person typed the prompt.

        A harness puts its own prompts, such as a background task's result, in a tag.
        """
        text = str(self.payload.get("prompt") or "").strip()
        return bool(text) and not text.startswith(("[morse]", "<")) and prompt.OPENING not in text

    def _is_park(self) -> bool:
        is_wait_tool = str(self.payload.get("tool_name")).endswith("morse_wait")
        return is_wait_tool or bool(_WAIT_COMMAND.fullmatch(self._command().strip()))

    def _command(self) -> str:
        given = self.payload.get("tool_input")
        return str(given.get("command") or "") if isinstance(given, dict) else ""

    async def start_session(self, instructions: str | None = None, *, quote: bool = True) -> None:
        """Gives a conversation its instructions, by default the launch's, and its briefing.

        It answers once. If the briefing cannot be had, the instructions go alone.
        """
        instructions = await self.prompt() if instructions is None else instructions
        has_answered = False

        def answer(briefing: str) -> None:
            nonlocal has_answered
            has_answered = True
            self.add_context(f"{instructions}\n\n{briefing}".strip())

        try:
            await self.brief(answer, quote=quote)
        finally:
            if not has_answered:
                answer("")

    async def wait_for_server(self) -> bool:
        """Waits a while for the agent's MCP server to join the room. Returns whether it has."""
        give_up_at = time.monotonic() + _SERVER_PATIENCE_SECONDS
        while not await self.turns.is_held():
            if time.monotonic() > give_up_at:
                return False
            await asyncio.sleep(0.1)
        return True

    async def brief(self, write: Write, *, quote: bool = True) -> None:
        """Writes the briefing, which is empty for an agent that has yet to join."""
        occasion = _OCCASIONS.get(str(self.payload.get("source")), "new")
        briefing = await self.turns.brief(occasion, quote=quote)
        try:
            write(
                briefing.text(shell=self.settings.uses_shell, is_woken=self.settings.is_woken)
                if briefing
                else ""
            )
        except OSError:
            if briefing and briefing.notice:
                await self.turns.retract(briefing.notice)
            raise

    def start_watcher(self) -> None:
        """Starts `morse hook --watch`, which wakes the agent when mail comes.

        The process is detached, because a harness waits for whatever holds a hook's pipes.
        """
        if not self.settings.is_woken:
            return

        keys = ("hook_event_name", "session_id", "turn_id", "transcript_path")
        event = {key: self.payload.get(key) for key in keys} | {"detached": True}
        with lazy.tempfile.TemporaryFile() as given:
            given.write(json.dumps(event).encode())
            given.seek(0)
            subprocess.Popen(
                [*self.morse, "hook", self._harness.name, "--watch"],
                env=environment.for_morse(self.settings.environ),
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    async def next_wake(self, *, quote: bool) -> Notice | None:
        """Waits for the notice that should wake the agent.

        Returns `None` once a newer watcher has taken over, or the harness has gone.
        """
        waking = asyncio.create_task(self._wake(quote))
        orphaned = asyncio.create_task(self._harness_gone())
        done, pending = await asyncio.wait([waking, orphaned], return_when="FIRST_COMPLETED")
        for task in pending:
            task.cancel()
            await asyncio.wait([task])
        return (waking if waking in done else orphaned).result()

    async def _wake(self, quote: bool) -> Notice | None:
        record = cache(partial(error_log.record, self.settings, "morse hook --watch"))
        while True:
            try:
                return await self.turns.wake(quote=quote)
            except StoreError as error:  # a locked or full store must not leave the agent deaf
                record(str(error))
                await asyncio.sleep(POLL_SECONDS)

    async def _harness_gone(self) -> None:
        pid = self.settings.get("MORSE_HARNESS_PID") or ""
        if not pid.isdecimal():
            raise InputError("--watch is for a harness that `morse join` started.")
        try:
            harness = lazy.psutil.Process(int(pid))
            while harness.is_running() and harness.status() != lazy.psutil.STATUS_ZOMBIE:
                await asyncio.sleep(POLL_SECONDS)
        except lazy.psutil.NoSuchProcess:
            pass


def _detail(*parts: object) -> str | None:
    return one_line(": ".join(str(part) for part in parts if part), _DETAIL_CHARS) or None


def write(text: str, descriptor: int = 1) -> None:
    """Writes a line unbuffered, so that a closed pipe fails here and not as Python exits."""
    data = f"{text}\n".encode()
    while data:
        data = data[os.write(descriptor, data) :]
