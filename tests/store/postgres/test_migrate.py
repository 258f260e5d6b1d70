"""`morse migrate`."""

import re
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from morse_core import StoreError
from morse_core.service.direct import copying
from tests.released.test_released import STORES
from tests.support import Room, bodies, eventually


@pytest.fixture
def local(tmp_path):
    with Room(tmp_path, fresh=False) as room:
        yield room


def everything(room):
    """Returns what the commands show of a store, without the times of `went quiet` lines.

    The first command to read a store writes such a line, so the two stores' times differ.
    """
    found = []
    for name in ("shop", "other"):
        for command in ("export", "counters --json", "task list --all --json", "search too --json"):
            done = room.run(*command.split(), MORSE_ROOM=name)
            assert done.returncode == 0, done.stderr
            found.append(re.sub(r'(?<=went quiet"),"at":"[^"]+"', "", done.stdout))
    return found


@pytest.mark.parametrize("pinned", STORES, ids=lambda path: path.stem)
def test_a_released_store_is_copied_whole_and_left_as_it_was(pinned, local, room):
    local.home.mkdir()
    shutil.copy(pinned, local.store)
    copied = local.json("migrate", "--to", room.database)
    assert local.store.read_bytes() == pinned.read_bytes()
    assert [(copied["messages"],)] == local.sql("SELECT count(*) FROM messages")
    assert everything(room) == everything(local)
    assert room.json("send", "api", "next") == local.json("send", "api", "next")


def test_tokens_unread_mail_and_pruned_ids_carry_over(local, room):
    local.run("register", agent="web")
    local.run("send", "web", "waiting")
    last = local.json("send", "operator", "gone", MORSE_ROOM="other")["sent"]["id"]
    local.run("reset", "--force", MORSE_ROOM="other")
    token = local.run("token", "add", "web").stdout.strip()
    local.json("migrate", "--to", room.database)
    room.serve()
    assert bodies(room.json("inbox", MORSE_TOKEN=token)["messages"]) == ["waiting"]
    assert room.json("send", "web", "next")["sent"]["id"] > last


def test_a_database_that_is_in_use_is_refused(local, room):
    local.run("send", "operator", "mine"), room.run("send", "operator", "theirs")
    assert "is not empty" in local.error("migrate", "--to", room.database)
    assert room.sql("SELECT body FROM messages") == [("theirs",)]


def test_there_must_be_a_store_to_copy(local, room):
    assert "no store" in local.error("migrate", "--to", room.database)
    assert "SQLite store" in room.error("migrate", "--to", room.database)


def test_a_store_that_is_written_to_meanwhile_is_not_copied(local, room):
    def write(*progress):
        with closing(sqlite3.connect(local.store)) as store, store:
            store.execute("UPDATE rooms SET revision = revision + 1")

    local.run("send", "operator", "hello")
    with pytest.raises(StoreError, match="written to meanwhile"):
        copying.copy_to_postgres(local.store, room.database, write)
    assert room.sql("SELECT count(*) FROM messages") == [(0,)]
    assert local.json("migrate", "--to", room.database)["messages"] == 1


def test_times_are_copied_exactly_where_floats_are_rounded(local, room, cluster):
    cluster.sql(f"ALTER DATABASE {room.database.rpartition('/')[2]} SET extra_float_digits = 0")
    local.run("send", "operator", "hello")
    local.sql("UPDATE messages SET at = 1800000000.1234567")
    local.json("migrate", "--to", room.database)
    assert room.sql("SELECT at = 1800000000.1234567 FROM messages") == [(True,)]


def test_a_copy_that_is_killed_leaves_nothing_behind(local, room):
    def files():
        return {p for p in local.folder.rglob("*") if not p.name.endswith(("-wal", "-shm"))}

    local.run("send", "operator", "hello"), room.run("token", "list")
    before = files()
    with psycopg.connect(room.database) as holder:
        holder.execute("LOCK TABLE search")  # which is filled after the other tables
        copy = local.start("migrate", "--to", room.database, TMPDIR=str(local.folder))
        eventually(lambda: room.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        copy.kill(), copy.wait()
    assert (files(), room.sql("SELECT count(*) FROM messages")) == (before, [(0,)])
    assert local.json("migrate", "--to", room.database)["messages"] == 1


def test_a_schema_with_a_capital_letter_is_found_again(local, room):
    room.sql('CREATE SCHEMA "Morse"')
    room.sql(f'ALTER DATABASE {room.database.rpartition("/")[2]} SET search_path = "Morse"')
    local.run("send", "operator", "first")
    local.json("migrate", "--to", room.database)
    room.json("send", "operator", "second")
    assert room.sql('SELECT body FROM "Morse".messages ORDER BY id') == [("first",), ("second",)]


@pytest.mark.parametrize("taken", ["CREATE", "ALL"])
def test_the_remedy_works_when_another_role_owns_public(local, room, cluster, taken):
    name = room.database.rpartition("/")[2]
    cluster.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{cluster.password}'")
    room.sql(f"REVOKE {taken} ON SCHEMA public FROM PUBLIC")
    url = room.database.replace("//morse:", f"//{name}:")
    local.run("send", "operator", "hello")
    room.sql(re.search(rf"(GRANT|CREATE) .* {name}", local.error("migrate", "--to", url))[0])
    assert local.json("migrate", "--to", url)["messages"] == 1
