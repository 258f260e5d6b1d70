"""Remembers who gave each name, for longer than its tokens or its room's rows last."""

from morse_core import names
from morse_core.rules import tokens as rules
from morse_core.rules.tokens import Grant
from morse_core.store.transaction import Transaction

_PEOPLE_WITHOUT_A_GRANT = """
    SELECT a.name, r.name, TRUE, NULL, NULL FROM agents a JOIN rooms r ON r.id = a.room_id
    WHERE a.is_operator AND NOT EXISTS (
        SELECT 1 FROM grants g
        WHERE g.key = a.key AND g.is_person
          AND (g.room IS NULL OR lower(g.room) = lower(r.name)))"""


def every(tx: Transaction) -> list[Grant]:
    """Returns all grants. A person who uses the store itself counts as named by the host."""
    recorded = tx.rows("SELECT name, room, is_person, issued_by, helper_of FROM grants ORDER BY id")
    rows = recorded + tx.rows(_PEOPLE_WITHOUT_A_GRANT)
    return [Grant(row[0], row[1], bool(row[2]), row[3], row[4]) for row in rows]


def record(tx: Transaction, grant: Grant) -> None:
    """Records a grant in place of the name's earlier grants for the same rooms.

    A person who was named for all rooms stays so, lest the name come free in the other rooms.
    """
    sql = "SELECT id, room FROM grants WHERE key = :key"
    for row in tx.rows(sql, key=names.key(grant.name)):
        if rules.overlap(row["room"], grant.room):
            tx.execute("DELETE FROM grants WHERE id = :id", id=row["id"])
            if row["room"] is None and grant.is_person:
                grant = grant._replace(room=None)
    tx.execute(
        """INSERT INTO grants (key, name, room, is_person, issued_by, helper_of)
           VALUES (:key, :name, :room, :is_person, :issued_by, :helper_of)""",
        key=names.key(grant.name),
        **grant._asdict(),
    )


def remember_people(tx: Transaction) -> None:
    """Records the names of the people who have no grant, before their rows are deleted."""
    for row in tx.rows(_PEOPLE_WITHOUT_A_GRANT):
        record(tx, Grant(row[0], row[1], is_person=True))


def check_is_no_persons(tx: Transaction, room: str, name: str) -> None:
    """Raises if a new agent's name is a person's in the room, or looks like a person's."""
    rows = tx.rows("SELECT name, room FROM grants WHERE is_person")
    rows += tx.rows(_PEOPLE_WITHOUT_A_GRANT)
    people = [row[0] for row in rows if rules.overlap(row[1], room)]
    if names.key(name) in map(names.key, people):
        raise names.persons_name(name)
    if error := rules.lookalike_error(name, people):
        raise error
