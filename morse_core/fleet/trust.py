"""Records which plan the person has agreed that a fleet file may run, outside any repository.

The plan is what `up` shows: each agent with its harness, and `setup` and `check`. A role file can
choose a harness, so the fleet file's own bytes do not settle it.
"""

import json
from pathlib import Path

from morse_core.config.settings import Settings
from morse_core.fleet.file import Fleet
from morse_core.service import credentials


def is_granted(fleet: Fleet, settings: Settings) -> bool:
    record = _record_path(fleet, settings)
    approved = record.read_text("ascii", "replace") if record.exists() else None
    return approved == _plan_digest(fleet) or (
        approved == fleet.digest and _has_no_newer_role(fleet, record.stat().st_mtime)
    )


def grant(fleet: Fleet, settings: Settings) -> None:
    credentials.write_secret(_record_path(fleet, settings), _plan_digest(fleet))


def _plan_digest(fleet: Fleet) -> str:
    agents = {
        one.name: (fleet.harnesses[one.name].name, one.role, one.prompt, one.worktree, one.args)
        for one in fleet.entries
    }
    plan = {"agents": agents, "commands": fleet.commands}
    return credentials.digest(json.dumps(plan, sort_keys=True))


def _has_no_newer_role(fleet: Fleet, approved_at: float) -> bool:
    """Returns whether every role file that chooses a harness is as it was at that time.

    Morse 0.2 recorded only the fleet file's digest, though it showed the person each harness.
    Unlike the time of modification, the time of change cannot be set by whoever writes a file.
    """
    roles = filter(None, (harness.chosen_in for harness in fleet.harnesses.values()))
    return all(max(path.stat().st_ctime, path.lstat().st_ctime) < approved_at for path in roles)


def _record_path(fleet: Fleet, settings: Settings) -> Path:
    return settings.home / "fleets/trusted" / credentials.digest(str(fleet.path))
