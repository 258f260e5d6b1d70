"""Keeps the files that agents edit, and the conflicts between them, for an hour."""

import bisect
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from morse_core.rules import files, patterns
from morse_core.store.members import agents, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import code
from morse_core.types.tasks import Claim, Edit, FileUse


class _Holding(NamedTuple):
    """A taken task that holds files."""

    claim: Claim
    owner_id: int
    patterns_json: str


def attempt(
    tx: Transaction,
    me: Row,
    worktree: str,
    paths: Sequence[str],
    *,
    own_worktree: str | None = None,
) -> list[files.Conflict]:
    """Records an edit, unless it has conflicts that the agent is yet to be told of.

    Returns those conflicts. A second try goes through, and is recorded as a collision. With
    `own_worktree`, the files are outside the worktree that morse made for the agent.
    """
    own = {"room": me["room_id"], "agent": me["id"], "now": tx.now.wall}
    _expire(tx, me)
    found, untold = _conflicts(tx, me, worktree, paths), []
    for path in paths if own_worktree else ():
        place = f"{worktree}/{path}"
        found[place, me["id"]] = files.Conflict(place, me["name"], None, own_worktree=own_worktree)
    row = "room_id = :room AND agent_id = :agent AND path = :path AND other_id = :other"
    for (path, other), conflict in found.items():
        if not tx.row(f"SELECT 1 FROM conflicts WHERE {row}", **own, path=path, other=other):
            untold.append(conflict)
            sql = """INSERT INTO conflicts (room_id, agent_id, path, other_id, at)
                     VALUES (:room, :agent, :path, :other, :now)"""
            tx.execute(sql, **own, path=path, other=other)
    if untold:
        return untold
    for path, other in found:
        sql = "UPDATE conflicts SET at = :now, collided_at = coalesce(collided_at, :now)"
        tx.execute(f"{sql} WHERE {row}", **own, path=path, other=other)
    for path in paths:
        # No upsert: a path can be too long for a unique index in PostgreSQL.
        edit = own | {"path": path, "worktree": worktree}
        sql = """UPDATE edits SET at = :now WHERE room_id = :room AND path = :path
                 AND agent_id = :agent AND worktree = :worktree"""
        if not tx.rowcount(sql, **edit):
            sql = """INSERT INTO edits (room_id, path, agent_id, worktree, at)
                     VALUES (:room, :path, :agent, :worktree, :now)"""
            tx.execute(sql, **edit)
    return []


def uses(tx: Transaction, room_id: int, paths: Sequence[str] | None) -> list[FileUse]:
    """Returns who holds and who edited these files, and the files under these folders.

    With `None`, it covers every edited file and every pattern that a task holds.
    """
    return _uses(tx, room_id, paths, _edited(tx, room_id))


def _uses(
    tx: Transaction, room_id: int, paths: Sequence[str] | None, edited: dict[str, list[Edit]]
) -> list[FileUse]:
    claims = _claims(tx, room_id)
    wanted = sorted(edited if paths is None else _expand_folders(paths, edited))
    holders = _holders(claims, tuple(wanted))
    found = [FileUse(path, list(holders[path]), edited.get(path, [])) for path in wanted]
    if paths is not None:
        return found
    held = [FileUse(one, [claim], []) for claim, _, own in claims for one in json.loads(own)]
    return [*found, *(entry for entry in held if entry.path not in edited)]


# A dashboard asks again after every message, while claims and overlaps seldom change.
@lru_cache(maxsize=2)
def _holders(claims: tuple[_Holding, ...], paths: tuple[str, ...]) -> Mapping[str, Sequence[Claim]]:
    """Returns the claims on each of these files."""
    found: dict[str, list[Claim]] = {path: [] for path in paths}
    matcher = patterns.Matcher(paths)
    for claim, _, own in claims:
        for path in matcher.held(json.loads(own), claim.owner):
            found[path].append(claim)
    return found


def overlaps(tx: Transaction, room_id: int) -> list[FileUse]:
    """Returns the files that two agents have changed in different worktrees."""
    edited = _edited(tx, room_id)
    shared = [path for path, edits in edited.items() if FileUse(path, [], edits).is_overlap]
    return _uses(tx, room_id, shared, edited) if shared else []


def collisions(tx: Transaction, room_id: int) -> list[files.Collision]:
    """Returns the edits that went through despite a conflict, by pair of agents."""
    pairs: defaultdict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for one, other, path, at in tx.rows(
        """SELECT one.name, other.name, path, collided_at FROM conflicts c
           JOIN agents one ON one.id = agent_id JOIN agents other ON other.id = other_id
           WHERE c.room_id = :room AND collided_at IS NOT NULL AND at > :since
           ORDER BY collided_at, path""",
        room=room_id,
        since=tx.now.wall - files.REMEMBERED_SECONDS,
    ):
        pairs[tuple(sorted({one, other}))].setdefault(path, at)
    return [files.Collision(pair, list(at), max(at.values())) for pair, at in pairs.items()]


def _expand_folders(paths: Sequence[str], edited: Collection[str]) -> set[str]:
    """Returns the paths, with each folder replaced by the edited files under it, if it has any."""
    found: set[str] = set()
    in_order = sorted(edited)
    for path in paths:
        # What is under a folder sorts between these two, since "0" comes right after "/".
        first, last = (bisect.bisect_left(in_order, path + end) for end in "/0")
        found.update((in_order if path == "." else in_order[first:last]) or [path])
    return found


def _conflicts(
    tx: Transaction, me: Row, worktree: str, paths: Sequence[str]
) -> dict[tuple[str, int], files.Conflict]:
    """Returns an edit's conflicts, by path and by the other agent's id.

    A task's claim is a better reason than a recent edit, so it replaces the edit.
    """
    found, spelled = {}, {patterns.folded(path): path for path in paths}
    for edited, other_id, at in tx.rows(
        """SELECT path, agent_id, at FROM edits
           WHERE room_id = :room AND agent_id != :agent AND worktree = :worktree AND at > :since
           ORDER BY path, agent_id""",
        room=me["room_id"],
        agent=me["id"],
        worktree=worktree,
        since=tx.now.wall - files.CONFLICT_SECONDS,
    ):
        if (path := spelled.get(patterns.folded(edited))) is None:
            continue
        other = agents.get(tx, other_id)
        if other["status"] != "done" and roster.presence(tx, other) != "offline":
            ago = max(0, tx.now.wall - at)
            found[path, other_id] = files.Conflict(path, other["name"], None, ago)
    matcher = patterns.Matcher(paths)
    for claim, owner_id, own in _claims(tx, me["room_id"]):
        for path in matcher.held(json.loads(own), claim.owner) if owner_id != me["id"] else ():
            found[path, owner_id] = files.Conflict(path, claim.owner, claim.task_id)
    return found


def _claims(tx: Transaction, room_id: int) -> tuple[_Holding, ...]:
    rows = tx.rows(
        f"""SELECT a.name, t.id, owner_id, paths FROM tasks t {tx.using("tasks_taken")}
           CROSS JOIN agents a
           WHERE t.room_id = :room AND state = 'taken' AND a.id = owner_id AND paths != '[]'
           ORDER BY owner_id, t.id""",
        room=room_id,
    )
    return tuple(_Holding(Claim(name, task), owner, paths) for name, task, owner, paths in rows)


def _edited(tx: Transaction, room_id: int) -> dict[str, list[Edit]]:
    """Returns who has changed each file, the latest first: by git's word, and by later hooks."""
    found: defaultdict[str, list[Edit]] = defaultdict(list)
    measured: dict[tuple[str, str], float] = {}
    for agent_id, (own, at) in sorted(
        code.changes(tx, room_id).items(), key=lambda item: item[1][1]
    ):
        worktree = agents.get(tx, agent_id)["worktree"] or own.agent
        measured[own.agent, worktree] = at
        shared = {path for overlap in own.overlaps for path in overlap.files}
        for path in own.files:
            if path in shared or path not in found:  # else it only merged another agent's change
                found[path].append(Edit(own.agent, worktree, at))
    for path, name, worktree, at in tx.rows(
        """SELECT path, a.name, e.worktree, at FROM edits e JOIN agents a ON a.id = agent_id
           WHERE e.room_id = :room AND at > :since ORDER BY a.id, e.worktree""",
        room=room_id,
        since=tx.now.wall - files.REMEMBERED_SECONDS,
    ):
        if at > measured.get((name, worktree), 0):
            others = [
                edit for edit in found[path] if (edit.agent, edit.worktree) != (name, worktree)
            ]
            found[path] = [*others, Edit(name, worktree, at)]
    return {path: sorted(edits, key=lambda edit: -edit.at) for path, edits in found.items()}


def _expire(tx: Transaction, me: Row) -> None:
    values = {"room": me["room_id"], "since": tx.now.wall - files.REMEMBERED_SECONDS}
    for table in ("edits", "conflicts"):
        tx.execute(f"DELETE FROM {table} WHERE room_id = :room AND at <= :since", **values)
        tx.execute(
            f"""DELETE FROM {table} WHERE room_id = :room AND agent_id = :agent AND at < (
                    SELECT at FROM {table} WHERE room_id = :room AND agent_id = :agent
                    ORDER BY at DESC LIMIT 1 OFFSET {files.EDITS_KEPT - 2})""",
            room=me["room_id"],
            agent=me["id"],
        )
