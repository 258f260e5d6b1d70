"""Keeps track of whether Claude Code is in a turn, also where it fires no hook to say so.

The hooks and the watcher share that state through empty files in the launch's folder.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from morse_core import lazy
from morse_core.errors import MorseError
from morse_core.harnesses import documents
from morse_core.harnesses.adapters import claude_transcript
from morse_core.harnesses.hooks.event import POLL_SECONDS, Hook
from morse_core.types.agents import Usage

BETWEEN_TURNS = "between-turns"
ASKING_PERMISSION = "asking-permission"
_RETRYING = "retrying"
_ATTEMPTS_SHOWN = 3


def record(hook: Hook, *, between_turns: bool) -> None:
    """Records whether a turn is running, and that no prompt is open."""
    set_file(hook, BETWEEN_TURNS, exists=between_turns)
    set_file(hook, ASKING_PERMISSION, exists=False)


async def become_idle(hook: Hook) -> None:
    """Ends a turn for which no `Stop` event comes."""
    record(hook, between_turns=True)
    await hook.turns.set_idle(True)


async def end_retries(hook: Hook) -> None:
    """Takes back the report that a request is being retried, if there is one."""
    if has_file(hook, _RETRYING):
        await hook.turns.report(None)
        set_file(hook, _RETRYING, exists=False)


def set_file(hook: Hook, name: str, *, exists: bool) -> None:
    if hook.launch_folder and exists:
        (hook.launch_folder / name).touch(mode=0o600)
    elif hook.launch_folder:
        (hook.launch_folder / name).unlink(missing_ok=True)


def has_file(hook: Hook, name: str) -> bool:
    return hook.launch_folder is not None and (hook.launch_folder / name).exists()


async def follow_status(hook: Hook, home: Path) -> None:
    """Polls Claude Code's status file, to notice Esc and the answer to a permission prompt.

    Neither fires a hook. A status counts once it is seen twice, since a hook runs a moment before
    the file changes.
    """
    files = (home / f"sessions/{parent.pid}.json" for parent in lazy.psutil.Process().parents())
    status_file, idle_polls, answered_polls = next(filter(Path.exists, files), None), 0, 0
    while status_file:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(MorseError):  # caught half written, or a locked store: look again
            status = documents.read(status_file).get("status")
            is_answered = status != "waiting" and has_file(hook, ASKING_PERMISSION)
            answered_polls = answered_polls + 1 if is_answered else 0
            if answered_polls > 1:
                await hook.turns.report(None)
                set_file(hook, ASKING_PERMISSION, exists=False)
            # The status is `shell` when it is idle with a command running in the background.
            is_idle = status in ("idle", "shell") and not has_file(hook, BETWEEN_TURNS)
            idle_polls = idle_polls + 1 if is_idle else 0
            if idle_polls > 1:
                await hook.turns.set_idle(True)
                record(hook, between_turns=True)


async def follow_transcript(hook: Hook) -> None:
    """Polls the transcript during a turn and just after it, for retries and for usage.

    A retry fires no hook, and a turn's last reply may be written only after `Stop`.
    """
    idle_polls, recorded = 0, dict[str, Usage]()
    while True:
        await asyncio.sleep(POLL_SECONDS)
        idle_polls = idle_polls + 1 if has_file(hook, BETWEEN_TURNS) else 0
        if idle_polls > 2:
            continue
        with suppress(MorseError, OSError):  # the hook at the turn's end logs what lasts
            figures = await claude_transcript.read(hook)
            if figures.attempts < _ATTEMPTS_SHOWN or has_file(hook, BETWEEN_TURNS):
                await end_retries(hook)
            elif not has_file(hook, _RETRYING):
                set_file(hook, _RETRYING, exists=True)
                await hook.report_error("a rate limit or an API error, which its terminal shows")
            if figures.usage != recorded:
                await hook.record_usage(figures.usage)
                recorded = figures.usage
