"""`morse hook HARNESS`. It runs on every turn, so it imports little and never fails its harness.

Whatever goes wrong, the exit status is 0 and the error is logged for `morse doctor`.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import service
from morse_core.config.settings import Settings
from morse_core.errors import InputError, MorseError
from morse_core.harnesses import adapters
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks import error_log, ownership
from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.info import HarnessInfo
from morse_core.text import one_line

_LOCK_PATIENCE_SECONDS = 1.0
_DEADLINE_SECONDS = 3.0
_GIT_DEADLINE_SECONDS = 5.0
_SESSION_START_DEADLINE_SECONDS = 25.0


class _Options(NamedTuple):
    harness: str
    room: str | None
    name: str | None
    watch: bool
    project: bool


def main(argv: list[str], *, room: str | None, name: str | None, morse: list[str]) -> int:
    """Answers the event on standard input, and returns the exit status.

    `argv` is the harness's name, with `--watch` and `--project` if they were given.
    """
    try:
        return _run(_parse_options(argv, room, name), argv, morse)
    except KeyboardInterrupt:
        pass
    except MorseError as error:
        _log_error(argv, str(error))
    except Exception as error:  # noqa: BLE001 - not even a bug in morse may fail a turn
        _log_error(argv, f"{type(error).__name__}: {error}")
    return 0


def _run(options: _Options, argv: list[str], morse: list[str]) -> int:
    settings, chosen = Settings(), adapters.find(options.harness)
    if not _has_an_agent(options, settings):
        return 0
    with _Deadline(_DEADLINE_SECONDS, argv, "The harness did not finish sending its event."):
        payload = _payload()
    # A subagent's turns begin and end in the middle of its parent's.
    if payload.get("agent_id") and payload["hook_event_name"] not in chosen.tool_events:
        return 0

    # The agent's shell may have moved on, into a submodule or another repository.
    project = Path(settings.get(chosen.project_variable or "") or payload.get("cwd") or ".")

    async def answer() -> int:
        async with service.connect(options.room, folder=project) as room:
            if not options.watch:
                room.prepare_to_exit(_LOCK_PATIENCE_SECONDS)
                await room.sign_in()
            if (name := room.settings.agent or options.name) is None:
                return 0
            hook = Hook(
                room,
                name,
                payload,
                harness=chosen,
                project=project,
                morse=morse,
                by_project=options.project,
            )
            if options.watch:
                return await chosen.watch(hook) if await _is_from_the_agent(hook) else 0
            await _answer_in_time(hook, chosen, project, argv)
            return 0

    return asyncio.run(answer())


def _has_an_agent(options: _Options, settings: Settings) -> bool:
    """Returns whether this hook runs for an agent, and is the hook that should answer for it."""
    if options.project and settings.harness:
        return False  # under `morse join` a project's own hooks would only repeat the launch's
    has_token = settings.get("MORSE_TOKEN") or settings.get("MORSE_TOKEN_FILE")
    return bool(settings.agent or options.name or has_token)


async def _answer_in_time(hook: Hook, harness: Harness, project: Path, argv: list[str]) -> None:
    is_start = hook.event == "SessionStart"
    seconds = _SESSION_START_DEADLINE_SECONDS if is_start else _DEADLINE_SECONDS
    with _Deadline(seconds, argv, "The store did not answer in time. Check its disk."):
        if await _is_from_the_agent(hook):
            await _record_conversation(hook, harness, project)
            await harness.on_event(hook)
    if hook.has_ended_turn:  # the harness has its answer, so what follows can cost it only time
        with _Deadline(_DEADLINE_SECONDS, argv, "Its usage was not recorded in time."):
            await _record_usage(hook, harness, argv)
        with _Deadline(_GIT_DEADLINE_SECONDS, argv, "Git did not list the changes in time."):
            await _record_changes(hook, project)


async def _record_usage(hook: Hook, harness: Harness, argv: list[str]) -> None:
    try:
        await hook.record_usage(await harness.usage(hook))
    except (MorseError, OSError) as error:  # the worktree's changes are still worth recording
        _log_error(argv, f"Cannot record its usage: {error}")


async def _record_changes(hook: Hook, project: Path) -> None:
    from morse_core.work import findings  # noqa: PLC0415 - only a turn's end needs the git code
    from morse_core.work.project import Project  # noqa: PLC0415 - likewise

    await findings.record_own(Project(hook.room, project), hook.name)


async def _is_from_the_agent(hook: Hook) -> bool:
    """Returns false for an event from a harness that only inherited the agent's name."""
    if hook.payload.get("detached"):  # the hook that started this watcher has checked
        return True
    folder = await hook.agent_folder()
    return not folder or ownership.claim(folder, hook.settings, hook.payload.get("session_id"))


async def _record_conversation(hook: Hook, harness: HarnessInfo, project: Path) -> None:
    """Saves the id of the agent's current conversation, for `morse join --resume`."""
    given = hook.payload.get("session_id")
    # A tool call may be a subagent's, and a conversation may end after the next has begun.
    is_current = hook.event not in (*harness.tool_events, "SessionEnd")
    if given and is_current and (folder := await hook.agent_folder()):
        conversation = ownership.Conversation(harness.name, str(given), str(project.absolute()))
        ownership.record_conversation(folder, conversation)


def _parse_options(argv: list[str], room: str | None, name: str | None) -> _Options:
    plain = [word for word in argv if word not in ("--watch", "--project")]
    if len(plain) != 1:
        raise InputError(f"Write the hook as: morse hook {'|'.join(adapters.NAMES)}")
    return _Options(plain[0], room, name, "--watch" in argv, "--project" in argv)


def _payload() -> dict[str, Any]:
    given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        payload = json.loads(given)
    except ValueError:
        payload = None
    if not isinstance(payload, dict) or "hook_event_name" not in payload:
        raise InputError(
            "Standard input was not a hook event (JSON with hook_event_name). "
            "From a script, use `morse notice`."
        )
    return payload


class _Deadline:
    """Logs an error and ends the process if a block takes too long.

    The timer is a thread, so it works wherever the main thread is stuck.
    """

    def __init__(self, seconds: float, argv: list[str], why: str) -> None:
        self._timer = threading.Timer(seconds, self._give_up, (argv, why))

    def __enter__(self) -> None:
        self._timer.start()

    def __exit__(self, *error: object) -> None:
        self._timer.cancel()

    @staticmethod
    def _give_up(argv: list[str], why: str) -> None:
        _log_error(argv, why)
        os._exit(0)


def _log_error(argv: list[str], cause: str) -> None:
    error_log.record(Settings(), one_line(" ".join(["morse hook", *argv]), 100), cause)
