"""Wakes an idle Codex, and follows its turn for the errors of which no hook tells.

The app server takes the mail itself, as a tool's result. `codex queue` is the fallback. Its text
arrives as the user's words, so it carries only a nudge.
"""

import asyncio
import subprocess
import time
from contextlib import suppress

from morse_core.config import environment
from morse_core.errors import MorseError
from morse_core.harnesses.adapters import codex_client, codex_transcript
from morse_core.harnesses.adapters.codex_client import AppServerError
from morse_core.harnesses.hooks import error_log
from morse_core.harnesses.hooks.event import POLL_SECONDS, Hook
from morse_core.rules.notices import Notice

_QUEUE_PATIENCE_SECONDS = 60
_STALE_NOTICE_SECONDS = 5


class Watcher:
    def __init__(self, hook: Hook) -> None:
        self._hook, self._thread = hook, hook.payload["session_id"]
        self._socket = hook.settings.get(codex_client.SOCKET_VARIABLE)

    async def run(self) -> None:
        """Wakes the agent whenever mail is due, until a newer watcher takes over."""
        hook, turn = self._hook, self._hook.payload.get("turn_id")
        while self._socket:
            if (notice := await self._next_wake(turn, quote=True)) is None:
                return
            # A turn that the app server starts fires no hook that would start the next watcher.
            if (turn := await self._hand_over(self._socket, notice)) is None:
                await hook.turns.retract(notice)
                await hook.turns.set_idle(True)
        await hook.tell(await self._next_wake(turn, quote=False), self._queue)

    async def _next_wake(self, turn: str | None, *, quote: bool) -> Notice | None:
        following = asyncio.create_task(self._follow(turn))
        try:
            return await self._hook.next_wake(quote=quote)
        finally:
            following.cancel()

    async def _hand_over(self, socket: str, notice: Notice) -> str | None:
        """Starts a turn with a notice, and returns the turn's id, or `None` if none started."""
        began, settings = time.monotonic(), self._hook.settings
        try:
            async with codex_client.connect(socket) as client:
                # The agent is marked idle while its last hook still runs, and text that is added to
                # a turn so late may start no request. A long wait means that another turn has run.
                await client.until_idle(self._thread)
                if time.monotonic() - began < _STALE_NOTICE_SECONDS:
                    text = notice.text(shell=settings.uses_shell)
                    return await client.start_turn(self._thread, text)
        except AppServerError as error:
            self._socket = None
            error_log.record(
                settings, "morse hook codex --watch", codex_client.fallback_note(error)
            )
        return None

    async def _follow(self, turn: str | None) -> None:
        """Waits for a turn to end, and records any error that ended it."""
        if self._socket and self._hook.event == "Stop":
            # The watcher that this one replaces may have started another turn since that event.
            with suppress(AppServerError):
                async with codex_client.connect(self._socket) as client:
                    turn = await client.latest_turn(self._thread)
        if not (turn and self._hook.payload.get("transcript_path")):
            return
        listening = asyncio.create_task(self._report_retries())
        try:
            while not await self._record_end(turn):
                if listening.done():
                    await asyncio.sleep(POLL_SECONDS)
                else:
                    await asyncio.wait([listening], timeout=POLL_SECONDS)
        finally:
            listening.cancel()

    async def _report_retries(self) -> None:
        """Shows a rate limit while Codex retries, and returns when the turn ends."""
        if not self._socket:
            return
        method, is_limited = "", False
        with suppress(MorseError):  # the transcript still tells how the turn ended
            async with codex_client.connect(self._socket) as client:
                # Resuming a running thread subscribes to it, until the connection closes.
                await client.call("thread/resume", {"threadId": self._thread, "excludeTurns": True})
                while method != "turn/completed":
                    method, params = await client.notification(self._thread)
                    error = params["error"] if method == "error" and params["willRetry"] else {}
                    details = error.get("additionalDetails")
                    if codex_transcript.is_rate_limit([error.get("codexErrorInfo"), details]):
                        is_limited = True
                        await self._hook.report_error("rate limit, retrying", details)
                    elif is_limited and method == "item/started":
                        is_limited = False
                        await self._hook.turns.report(None)

    async def _record_end(self, turn: str) -> bool:
        """Returns whether a turn is over. If it failed, and so fired no hook, this records that."""
        hook = self._hook
        with suppress(OSError, MorseError):  # such as a locked store: look again
            transcript = await codex_transcript.read(hook)
            if transcript.ended_turn != turn:
                return False
            if error := transcript.error:
                await hook.record_usage({self._thread: transcript.usage})
                await hook.turns.report(None)  # a retry's words would otherwise be kept
                if codex_transcript.is_rate_limit(error.get("codex_error_info")):
                    cause = error.get("message")
                    await hook.end_on_rate_limit(
                        "rate limit", cause, resets_in=transcript.resets_in
                    )
                else:
                    await hook.report_error(error.get("message"))
                    await hook.turns.set_idle(True)
            return True
        return False

    def _queue(self, nudge: str) -> None:
        program = self._hook.settings.get("MORSE_PROGRAM") or "codex"
        queued = subprocess.run(
            [program, "queue", "--thread", self._thread, "--message", nudge],
            env=environment.for_program(self._hook.settings.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_QUEUE_PATIENCE_SECONDS,
        )
        if queued.returncode:
            raise MorseError(
                f"Codex could not be woken, so join with --park. It said: {queued.stderr[-300:]}"
            )
