"""Keeps a row for each live listener, and clears up after listeners that die.

A session's id is its doorbell's name, a dot and a number. `/` sorts just after the dot, so `BETWEEN
:bell AND :bell || '/'` selects the sessions of one doorbell.
"""

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from morse_core import names
from morse_core.errors import MorseError
from morse_core.rules import activity
from morse_core.store.mail import handovers
from morse_core.store.members import agents, roster, turns
from morse_core.store.transaction import Row, Transaction
from morse_core.system.processes import this_host
from morse_core.types.sessions import Process

SessionKind = Literal["holder", "command", "waker", "dashboard", "follower"]

FOLLOWERS = """SELECT session_id FROM sessions
               WHERE kind IN ('dashboard', 'follower') AND kind || '' = 'follower'"""
"""Selects the sessions to ring after every write.

The redundant condition makes the query use the index `sessions_watching`.
"""


class SessionKey(NamedTuple):
    kind: SessionKind
    session_id: str
    started: float
    remote: "RemoteSession | None" = None


class RemoteSession(NamedTuple):
    """The client behind a session that a server keeps. `link` counts its connections."""

    client: str
    host: str
    pid: int
    link: int
    kept: tuple[int, ...] = ()
    undecided: tuple[int, ...] = ()


def enter(
    tx: Transaction,
    session: SessionKey | None,
    agent: Row,
    found: Sequence[Row] = (),
    *,
    sweeping: bool,
) -> bool:
    """Ends the agent's dead sessions, and opens this one if need be. Returns whether it is new.

    `found` is the agent's sessions, if the caller has read them already.
    """
    session_id = session and session.session_id
    found = found or _of_agent(tx, agent["id"])
    is_open = any(row["session_id"] == session_id for row in found)
    if session and not is_open:
        _take_over(tx, session)
    if sweeping:
        sweep(tx, agent["room_id"])
    if tx.changes:
        found, is_open = _of_agent(tx, agent["id"]), False
    _end_dead(tx, [row for row in found if row["session_id"] != session_id])
    return session is not None and not is_open and ensure_open(tx, session, agent)


def ensure_open(tx: Transaction, session: SessionKey, agent: Row | None) -> bool:
    """Adds the session's row if it is missing, as after a reset. Returns whether it added it."""
    if tx.row("SELECT 1 FROM sessions WHERE session_id = :id", id=session.session_id):
        return False
    if agent and session.kind == "holder":
        asker = session.remote.host if session.remote else None
        check_name_is_free(tx, agent["room_id"], agent["name"], asker=asker)
        tx.execute("UPDATE agents SET by_command = FALSE WHERE id = :agent", agent=agent["id"])
    # Reads are not synced. After a power cut, this row shows that there may have been some.
    takes_mail = session.kind in ("holder", "command")
    tx.needs_sync |= takes_mail
    tx.execute(
        """INSERT INTO sessions (session_id, kind, room_id, agent_id, pid, started, host, client,
                                 client_pid, client_link, boot)
           VALUES (:session_id, :kind, :room, :agent, :pid, :started, :host, :client, :client_pid,
                   :client_link, :boot)""",
        **session._asdict(),
        boot=tx.liveness.boot if takes_mail else None,
        room=agent and agent["room_id"],
        agent=agent and agent["id"],
        pid=os.getpid(),
        host=session.remote.host if session.remote else this_host(),
        client=session.remote and session.remote.client,
        client_pid=session.remote and session.remote.pid,
        client_link=session.remote and session.remote.link,
    )
    return True


def end(tx: Transaction, session_id: str, *, kept: Iterable[int] = (), how: str = "left") -> None:
    """Ends a session. The handovers in `kept` become final, and its other mail is offered again."""
    for number in kept:
        handovers.keep(tx, session_id, number)
    sql = "DELETE FROM sessions WHERE session_id = :session_id RETURNING agent_id, client, boot"
    agent, client, boot = tx.row(sql, session_id=session_id) or (None, None, None)
    tx.ended.append(session_id)
    if agent:
        tx.execute(
            "DELETE FROM parks WHERE agent_id = :agent AND session_id = :session_id",
            agent=agent,
            session_id=session_id,
        )
        _give_back(tx, agent, session_id, boot)
        # A remote harness may have lost only its link, and will not say again that it is idle.
        _depart_if_offline(tx, agent, how, may_be_idle=bool(client) and how != "left")


def end_command_presence(tx: Transaction, agent: Row) -> None:
    tx.execute("UPDATE agents SET by_command = FALSE WHERE id = :agent", agent=agent["id"])
    _depart_if_offline(tx, agent["id"], "left")


def quit(tx: Transaction, agent: Row) -> None:
    """Marks the agent as having left, and ends its remote sessions.

    A remote session would otherwise outlast its process by some seconds.
    """
    sql = "SELECT session_id FROM sessions WHERE agent_id = :agent AND client IS NOT NULL"
    for session_id in tx.column(sql, agent=agent["id"]):
        end(tx, session_id)
    end_command_presence(tx, agent)
    sql = "UPDATE agents SET departure = 'left', crashed = FALSE WHERE id = :agent AND NOT present"
    tx.execute(sql, agent=agent["id"])


def holder(tx: Transaction, agent: Row) -> Row | None:
    """Returns the live session that holds the agent's name, or `None`."""
    return _live_session(tx, agent, "holder")


def check_name_is_free(
    tx: Transaction,
    room_id: int,
    name: str,
    launch: Process | None = None,
    *,
    asker: str | None = None,
) -> None:
    """Raises if the name is a person's, or if a live process holds it.

    `launch` is a harness that runs under the name, and may have no session that holds it. `asker`
    is the host of a remote client, to which a process id of another host means nothing.
    """
    agent = agents.find(tx, room_id, name)
    if agent and agent["is_operator"]:
        raise names.persons_name(agent["name"])
    if agent and (other := holder(tx, agent)):
        # Only the lock makes the view current. An older view can hold a session that has since
        # been ended, and that looks alive because the mark of its leaving went with it.
        tx.lock()
        where = f"pid {other['client_pid'] or other['pid']}"
        if other["host"] not in (None, asker or this_host()):
            where = f"{names.ON_ANOTHER_HOST}, on the host {other['host'].split(' ')[0]}"
        under = f", under {agent['harness']}" if agent["harness"] else ""
        raise names.taken(agent["name"], where + under)
    if launch:
        raise names.taken(name, f"pid {launch.pid}")


def end_dead(tx: Transaction, agent_id: int) -> None:
    """Ends an agent's dead sessions, so that the mail which they held is offered again."""
    _end_dead(tx, _of_agent(tx, agent_id))


def sweep(tx: Transaction, room_id: int, own_bell: str = "") -> None:
    """Records the departures of agents that died, or that stopped running commands.

    It also gives back the mail of a wake that never started a turn. The sessions of `own_bell` are
    left out: a server may have thousands, and ends them itself.
    """
    select = """SELECT session_id, pid, started FROM sessions
                WHERE session_id NOT BETWEEN :bell AND :bell || '/' AND room_id"""
    sql = f"{select} = :room UNION ALL {select} IS NULL"
    _end_dead(tx, tx.rows(sql, room=room_id, bell=own_bell))
    is_quiet = f"by_command AND abs(:now - seen_at) >= {roster.COMMAND_PRESENCE_SECONDS}"
    has_lost_wake = f"abs(:now - woken_at) >= {activity.UNCONFIRMED_WAKE_SECONDS}"
    for agent in tx.rows(
        f"""SELECT *, {is_quiet} AS is_quiet, {has_lost_wake} AS has_lost_wake
            FROM agents WHERE room_id = :room AND ({is_quiet} OR {has_lost_wake})""",
        room=room_id,
        now=tx.now.wall,
    ):
        if agent["has_lost_wake"]:
            turns.undo_wake(tx, agent)
        if agent["is_quiet"]:
            _depart_if_offline(tx, agent["id"], "went quiet")


def is_sweeper(tx: Transaction, room_id: int, bell: str) -> bool:
    """Returns whether this doorbell's process is the one that should sweep the room.

    Only the first live parked process sweeps, or each would probe all the others.
    """
    parked = tx.batches(
        """SELECT session_id, pid, started FROM sessions s
           WHERE room_id = :room AND session_id > :after AND EXISTS (
               SELECT 1 FROM parks WHERE agent_id = s.agent_id AND session_id = s.session_id)
           ORDER BY session_id""",
        after="",
        room=room_id,
    )
    earlier = itertools.takewhile(lambda row: not row["session_id"].startswith(bell), parked)
    return not any(map(tx.is_alive, earlier))


def with_nothing_to_do(tx: Transaction, bell: str) -> set[str]:
    """Returns a doorbell's sessions whose parks have no reason to end, even after a lost ring."""
    return set(
        tx.column(
            """SELECT s.session_id FROM sessions s
               CROSS JOIN parks p CROSS JOIN agents a
               LEFT JOIN tallies t ON t.agent_id = s.agent_id AND t.name = 'unread'
               WHERE s.session_id BETWEEN :bell AND :bell || '/' AND a.id = s.agent_id
                 AND p.agent_id = s.agent_id AND p.session_id = s.session_id GROUP BY s.session_id
               HAVING 0 = count(*) FILTER (WHERE p.abandoned OR p.converged OR t.total > 0
                   OR (a.stop IS NOT NULL AND NOT a.stop_ended_park AND s.kind != 'waker')
                   OR (s.kind = 'waker' AND a.idle AND (a.owes_turn OR a.retry_at <= :now))
                   OR (p.thread IS NOT NULL
                       AND NOT EXISTS (SELECT 1 FROM messages WHERE id = p.thread)))""",
            bell=bell,
            now=tx.now.wall,
        )
    )


def _take_over(tx: Transaction, session: SessionKey) -> None:
    """Moves what a client held before it reconnected to its new session, with no log line.

    Mail that the client does not say it received is offered again: that call's answer was lost.
    """
    if (remote := session.remote) is None:
        return
    sql = """SELECT session_id, agent_id, boot, client_link FROM sessions
             WHERE client = :client AND session_id != :session_id"""
    for old, agent, boot, link in tx.rows(sql, client=remote.client, session_id=session.session_id):
        if link > remote.link:  # this server has yet to learn that its own link is dead
            raise MorseError("This client has since connected to another server.")
        for number in remote.kept:
            handovers.keep(tx, old, number)
        for number in remote.undecided:
            sql = """UPDATE deliveries SET session_id = :new
                     WHERE session_id = :old AND handover = :number"""
            tx.execute(sql, new=session.session_id, old=old, number=number)
        _give_back(tx, agent, old, boot)
        sql = "DELETE FROM parks WHERE agent_id = :agent AND session_id = :old"
        tx.execute(sql, agent=agent, old=old)
        tx.execute("DELETE FROM sessions WHERE session_id = :old", old=old)
        # The park that was to tell of a stop may be the call that was lost.
        tx.execute("UPDATE agents SET stop_ended_park = FALSE WHERE id = :agent", agent=agent)
        tx.ended.append(old)
        ensure_open(tx, session, agents.get(tx, agent))


def _depart_if_offline(
    tx: Transaction, agent_id: int, how: str, *, may_be_idle: bool = False
) -> None:
    agent = agents.get(tx, agent_id)
    if roster.presence(tx, agent) == "offline":
        agents.depart(tx, agent, how)
        handovers.settle_wake(tx, agent, arrived=False)
        # A waker shows that the harness lives on. It will not say again that it is idle.
        if not (may_be_idle or _live_session(tx, agent, "waker")):
            # An agent that uses commands goes quiet in a long turn, which is still running.
            turn_at = agent["turn_at"] if how == "went quiet" else None
            agents.update(tx, agent, idle=False, turn_at=turn_at)


def _give_back(tx: Transaction, agent_id: int, session_id: str, boot: str | None) -> None:
    """Offers a session's unconfirmed mail again. After a reboot, it flags all unread mail too."""
    handovers.give_back(tx, agent_id, session_id)
    if boot not in (None, tx.liveness.boot):
        handovers.flag_unread(tx, agent_id)


def _of_agent(tx: Transaction, agent_id: int) -> list[Row]:
    sql = "SELECT session_id, pid, started FROM sessions WHERE agent_id = :agent"
    return tx.rows(sql, agent=agent_id)


def _live_session(tx: Transaction, agent: Row, kind: SessionKind) -> Row | None:
    sql = "SELECT * FROM sessions WHERE agent_id = :agent AND kind = :kind"
    return next(filter(tx.is_alive, tx.rows(sql, agent=agent["id"], kind=kind)), None)


def _end_dead(tx: Transaction, sessions: list[Row]) -> None:
    for session_id in [session["session_id"] for session in sessions if not tx.is_alive(session)]:
        end(tx, session_id, how="left" if tx.liveness.has_left(session_id) else "went offline")
