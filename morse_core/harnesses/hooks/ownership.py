"""Records which harness process is the agent, and which conversation it is in.

A harness that the agent starts from its shell inherits `$MORSE_AGENT`, and often the hooks too.
A conversation's id cannot tell the two apart, since `/clear` changes it. The process can.
"""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from morse_core import lazy, names
from morse_core.config.settings import Settings
from morse_core.harnesses.hooks import records

_OWNER_FILE = "owner.json"
_CONVERSATION_FILE = "conversation.json"
SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "busybox")


class Conversation(NamedTuple):
    harness: str
    id: str
    folder: str
    """The harness's project folder, under which it files the conversation."""


class _Owner(NamedTuple):
    pid: int
    started: float
    launch: str | None
    """`$MORSE_HARNESS_PID`, which tells one `morse join` from the next."""


def agent_folder(settings: Settings, store: Path, room: str, name: str) -> Path:
    """Returns the folder of an agent's launch files, which its next launch reuses.

    The folder is named by a digest, which keeps names out of paths.
    """
    whose = "\0".join([str(store), names.key(room), names.key(name)])
    return settings.home / "launches" / hashlib.sha256(os.fsencode(whose)).hexdigest()[:16]


def last_conversation(folder: Path) -> Conversation | None:
    return records.load(folder / _CONVERSATION_FILE, Conversation)


def record_conversation(folder: Path, conversation: Conversation) -> None:
    if conversation != last_conversation(folder):
        records.save(folder / _CONVERSATION_FILE, conversation)


def claim(folder: Path, settings: Settings, conversation_id: object) -> bool:
    """Returns whether the harness that runs this hook is the agent, and records it if so.

    The first harness to run a hook is the agent until it ends.
    """
    owner = records.load(folder / _OWNER_FILE, _Owner)
    if owner and owner.pid == os.getppid():  # the usual case, which is spared importing psutil
        return True

    try:
        ancestors = lazy.psutil.Process().parents()
        harness = next((p for p in ancestors if p.name() not in SHELLS), lazy.psutil.Process())
        mine = _Owner(harness.pid, harness.create_time(), settings.get("MORSE_HARNESS_PID"))
    except lazy.psutil.Error:  # a hidden process table must not leave the agent deaf
        return True
    if owner and owner.pid != mine.pid and _is_running(owner):
        is_nested = any(process.pid == owner.pid for process in ancestors)
        last = last_conversation(folder)
        # A running owner gives way if its conversation goes on in this process, or to a new launch.
        has_moved = last is not None and last.id == conversation_id and not is_nested
        is_later_launch = mine.launch not in (None, owner.launch) and mine.started > owner.started
        if not (has_moved or is_later_launch):
            return False
    if mine != owner:
        records.save(folder / _OWNER_FILE, mine)
    return True


def _is_running(owner: _Owner) -> bool:

    try:
        process = lazy.psutil.Process(owner.pid)
        # A start time is derived from the clock, so two readings may differ a little.
        is_same = abs(process.create_time() - owner.started) < 2
        return is_same and process.status() != lazy.psutil.STATUS_ZOMBIE
    except lazy.psutil.Error:
        return False
