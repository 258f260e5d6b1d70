"""Lists who is in a room, and whether mail would reach them now. Presence is never stored."""

import json
from collections import defaultdict

from morse_core.rules import activity, attention
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import Agent, Presence

COMMAND_PRESENCE_SECONDS = 600

_SESSIONS = """SELECT s.*, p.handover IS NOT NULL AS parked, p.thread FROM sessions s
               LEFT JOIN parks p ON p.agent_id = s.agent_id AND p.session_id = s.session_id
                                AND NOT p.abandoned"""


def presence(tx: Transaction, agent: Row) -> Presence:
    return _presence(
        tx, agent, tx.rows(f"{_SESSIONS} WHERE s.agent_id = :agent", agent=agent["id"])
    )


def presences(tx: Transaction, agents: list[Row]) -> list[Presence]:
    """Returns the presence of each of these agents, from one query."""
    sessions: defaultdict[int, list[Row]] = defaultdict(list)
    sql = f"{_SESSIONS} WHERE s.agent_id {tx.among(':agents')}"
    for session in tx.rows(sql, agents=tx.array(agent["id"] for agent in agents)):
        sessions[session["agent_id"]].append(session)
    return [_presence(tx, agent, sessions[agent["id"]]) for agent in agents]


def everyone(tx: Transaction, room_id: int, *, changed_since: int | None = None) -> list[Agent]:
    """Returns the roster in order of name, or only the agents changed since a revision.

    With `changed_since`, an agent that is parked on an ask keeps its own status, not `blocked`.
    """
    chosen = "a.room_id = :room AND a.revision > :changed_since"
    return _listed(
        tx, room_id, chosen, changed_since=changed_since or 0, asks=changed_since is None
    )


def online(tx: Transaction, room_id: int) -> list[Agent]:
    """Returns the agents that are online, at a cost that those who have left do not add to."""
    chosen = f"""NOT a.is_operator AND a.id IN (
        SELECT agent_id FROM sessions WHERE room_id = :room UNION
        SELECT id FROM agents {tx.using("agents_by_command")}
        WHERE room_id = :room AND by_command)"""
    return [agent for agent in _listed(tx, room_id, chosen, asks=True) if agent.online]


def _listed(
    tx: Transaction, room_id: int, chosen: str, *, asks: bool, **values: int
) -> list[Agent]:
    sessions: defaultdict[int, list[Row]] = defaultdict(list)
    for session in tx.rows(f"{_SESSIONS} WHERE s.room_id = :room", room=room_id):
        sessions[session["agent_id"]].append(session)
    rows = tx.rows(
        f"""SELECT a.*, coalesce(t.total, 0) AS unread FROM agents a
           LEFT JOIN tallies t ON t.agent_id = a.id AND t.name = 'unread'
           WHERE {chosen} AND a.joined ORDER BY a.key""",
        room=room_id,
        **values,
    )
    tasks: defaultdict[int, list[int]] = defaultdict(list)
    for owner, task in tx.rows(
        f"""SELECT owner_id, id FROM tasks {tx.using("tasks_taken")}
           WHERE room_id = :room AND state = 'taken' ORDER BY owner_id, id""",
        room=room_id,
    ):
        tasks[owner].append(task)
    return [_agent(tx, row, sessions[row["id"]], tasks[row["id"]], asks=asks) for row in rows]


def _agent(
    tx: Transaction, row: Row, sessions: list[Row], tasks: list[int], *, asks: bool
) -> Agent:
    awaiting = _awaiting(tx, row, sessions) if asks and sessions else ()
    where = _presence(tx, row, sessions)
    return Agent(
        name=row["name"],
        presence=where,
        status="blocked" if awaiting else row["status"],
        note=row["note"] or None,
        role=row["role"] or None,
        description=row["description"] or None,
        skills=tuple(json.loads(row["skills"])),
        harness=row["harness"],
        awaiting=awaiting,
        unread=row["unread"],
        notices=len(attention.in_window(json.loads(row["notices"]), tx.now)),
        seen_at=tx.now.wall if where == "parked" else row["seen_at"],
        is_operator=bool(row["is_operator"]),
        stop=row["stop"],
        stop_note=row["stop_note"],
        problem=row["problem"],
        tasks=tuple(tasks),
        branch=row["branch"] or None,
        worktree=row["worktree"],
        started_by=row["started_by"] or None,
        activity=activity.own_activity(
            presence=where,
            has_crashed=row["departure"] == "went offline",
            is_stopped=bool(row["stop"]),
            is_asking=bool(awaiting),
            in_turn=False if row["idle"] else row["turn_at"] is not None or None,
            status=row["status"],
        ),
        # An agent that parks does all its waiting within one turn, so its length says nothing.
        turn_at=row["turn_at"] if row["observed"] and where != "offline" else None,
    )


def _presence(tx: Transaction, agent: Row, sessions: list[Row]) -> Presence:
    if agent["is_operator"] and _has_dashboard(tx, agent):
        return "parked"
    live = [session for session in sessions if tx.is_alive(session)]
    held = any(session["kind"] == "holder" for session in live)
    # Waking a harness whose server has died would start a turn for an agent that has no tools.
    wakeable = agent["idle"] and (held or agent["by_command"])
    if any(s["parked"] and (wakeable or s["kind"] != "waker") for s in live):
        return "parked"
    recent = abs(tx.now.wall - agent["seen_at"]) < COMMAND_PRESENCE_SECONDS
    return "busy" if held or (agent["by_command"] and recent) else "offline"


def _has_dashboard(tx: Transaction, operator: Row) -> bool:
    """Returns whether the person has a dashboard or a follower open, on any room.

    Any room counts, since a dashboard also shows the person's mail in other rooms.
    """
    dashboards = tx.rows(
        """SELECT s.* FROM sessions s JOIN agents a ON a.id = s.agent_id
           WHERE s.kind IN ('dashboard', 'follower') AND a.key = :key""",
        key=operator["key"],
    )
    return any(map(tx.is_alive, dashboards))


def _awaiting(tx: Transaction, agent: Row, sessions: list[Row]) -> tuple[str, ...]:
    """Returns the names of the recipients whose answers the agent is parked for."""
    threads = {s["thread"] for s in sessions if s["thread"] and tx.is_alive(s)}
    sql = """SELECT a.name FROM deliveries d JOIN agents a ON a.id = d.agent_id
             WHERE d.message_id = :thread AND +d.sender_id = :agent
               AND d.is_ask AND d.replied_at IS NULL"""
    asked = {name for t in threads for name in tx.column(sql, thread=t, agent=agent["id"])}
    return tuple(sorted(asked))
