"""Keeps the counters. Triggers update those that follow from deliveries; this does the rest."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from morse_core.store.transaction import Transaction
from morse_core.types.mail import REASONS, Counters
from morse_core.types.overview import Pulse

PULSE_MINUTES = 60


def count(tx: Transaction, agent_id: int, name: str) -> None:
    """Adds one to the agent's counter with this name."""
    tx.execute(
        """INSERT INTO tallies (agent_id, name, total) VALUES (:agent, :name, 1)
           ON CONFLICT (agent_id, name) DO UPDATE SET total = tallies.total + 1""",
        agent=agent_id,
        name=name,
    )


def beat(tx: Transaction, room_id: int, *, mail: int = 0, notices: int = 0) -> None:
    """Adds mail and notices to the current minute of the room's pulse."""
    minute = int(tx.now.wall // 60)
    tx.execute(
        """INSERT INTO pulse (room_id, slot, minute, mail, notices)
           VALUES (:room, :slot, :minute, :mail, :notices)
           ON CONFLICT (room_id, slot) DO UPDATE SET
               mail = :mail + CASE pulse.minute WHEN :minute THEN pulse.mail ELSE 0 END,
               notices = :notices + CASE pulse.minute WHEN :minute THEN pulse.notices ELSE 0 END,
               minute = :minute""",
        room=room_id,
        slot=minute % PULSE_MINUTES,
        minute=minute,
        mail=mail,
        notices=notices,
    )


def pulse(tx: Transaction, room_id: int) -> Pulse:
    """Returns how much mail and how many notices the room had in each minute of the last hour."""
    rows = {
        row["minute"]: row
        for row in tx.rows("SELECT * FROM pulse WHERE room_id = :room", room=room_id)
    }
    latest = int(tx.now.wall // 60)
    minutes = range(latest - PULSE_MINUTES + 1, latest + 1)
    return Pulse(*([rows[m][name] if m in rows else 0 for m in minutes] for name in Pulse._fields))


def unread(tx: Transaction, agent_id: int) -> int:
    sql = "SELECT total FROM tallies WHERE agent_id = :agent AND name = 'unread'"
    return tx.value(sql, agent=agent_id) or 0


def unseen(tx: Transaction, agent_id: int) -> int:
    """Counts the agent's unread mail, less what a notice has shown it."""
    return int(tx.value(f"SELECT {unseen_sql(tx)}", agent=agent_id))


def unseen_sql(tx: Transaction) -> str:
    """Returns `unseen` as an SQL expression, for the agent whose id is `:agent`."""
    return f"""coalesce((SELECT total FROM tallies WHERE agent_id = :agent AND name = 'unread'), 0)
               - (SELECT count(*) FROM deliveries {tx.using("deliveries_shown")}
                  WHERE agent_id = :agent AND inlined AND read_at IS NULL)"""


def unread_in_room(tx: Transaction, room_id: int) -> int:
    everyone = tx.column("SELECT id FROM agents WHERE room_id = :room", room=room_id)
    return sum(unread(tx, agent_id) for agent_id in everyone)


def totals(tx: Transaction, room_id: int) -> Counters:
    room: Counter[str] = Counter()
    agents: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for agent, name, total in tx.rows(
        """SELECT a.name, t.name, coalesce(t.total, 0) FROM agents a
           LEFT JOIN tallies t ON t.agent_id = a.id
           WHERE a.room_id = :room AND (a.joined OR t.total != 0) ORDER BY a.key""",
        room=room_id,
    ):
        agents[agent][name] = total
        room[name] += total
    return _counters(room, {name: _counters(totals, {}) for name, totals in agents.items()})


def _counters(totals: Mapping[str, int], agents: dict[str, Counters]) -> Counters:
    plain = ("deliveries", "conversation", "noticed", "pulled", "pending", "notices")
    return Counters(
        **{name: totals.get(name, 0) for name in (*plain, "presence_lines")},
        suppressed={reason: totals.get(reason, 0) for reason in REASONS},
        agents=agents,
    )
