"""The database: how it is made, what is refused, and what it can hold."""

import os
import re
import sys

import pytest

from morse_core import InputError, Mailbox
from morse_core.store.engines.postgres.copying import OWN_TABLES
from tests.support import Room, bodies


def test_both_engines_have_the_same_tables_and_columns(room, tmp_path):
    with Room(tmp_path, fresh=False) as local:
        local.run("send", "operator", "hello"), room.run("send", "operator", "hello")
        in_sqlite = local.sql(
            """SELECT t.name, c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'search%' AND t.name NOT LIKE 'sqlite%'"""
        )
    in_postgres = room.sql(
        """SELECT CAST(table_name AS TEXT), CAST(column_name AS TEXT)
           FROM information_schema.columns WHERE table_schema = 'public'"""
    )
    assert ("deliveries", "verdict") in in_sqlite
    assert {column for column in in_postgres if column[0] not in OWN_TABLES} == set(in_sqlite)


def test_processes_that_start_together_make_the_tables_once(room):
    starts = [room.start("send", "operator", f"note {number}") for number in range(5)]
    assert [start.communicate()[1] for start in starts] == [b""] * 5
    assert room.sql("SELECT (SELECT count(*) FROM messages), count(*) FROM morse_store") == [(5, 1)]


@pytest.mark.anyio
async def test_text_that_postgres_cannot_hold_comes_back_verbatim(box, api, web):
    texts = ["a\0b", "\1\0\1\1\2\0", "\1\2", "%s $1 :name \\x00 '; --", "é" * 9 + "\0\r\n"]
    for text in texts:
        await api.send("web", text, subject="nul\0here")
    assert bodies(await web.inbox()) == texts
    assert bodies(await box.history(query="b")) == ["a\0b"]


@pytest.mark.anyio
async def test_the_largest_body_of_different_words_is_filed_and_found(box, api, web):
    body = " ".join(f"{number:x}z" for number in range(160_000))[:1_048_000]
    sent = await api.send("web", body)
    assert (await box.message(sent.id)).body == body
    for words in ("0z", '"20000z 20001z"'):
        assert [found.id for found in await box.history(query=words)] == [sent.id]


def test_a_wrong_password_is_named_and_not_shown(room, cluster):
    wrong = room.database.replace(cluster.password, "hunter2")
    for command in (["token", "list"], ["serve", "--port", "0"]):
        said = room.error(*command, MORSE_DB=wrong)
        assert "password authentication failed" in said
        assert "hunter2" not in said


def test_the_password_may_come_from_pgpassword(room, cluster):
    bare = room.database.replace(f":{cluster.password}", "")
    assert room.run("token", "list", MORSE_DB=bare, PGPASSWORD=cluster.password).returncode == 0


def test_a_database_that_is_not_there_is_named(room, cluster):
    said = room.error("token", "list", MORSE_DB=cluster.url_of("typo"))
    assert 'database "typo" does not exist' in said
    assert cluster.password not in said


def test_a_foreign_database_is_left_untouched(room, cluster):
    room.sql("CREATE TABLE invoices (id INTEGER)")
    said = room.error("token", "list")
    assert "is not morse's" in said
    assert cluster.password not in said
    assert room.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(1,)]


def test_a_newer_database_is_refused_by_a_new_process_and_a_running_one(room, capfd):
    room.serve().run("send", "operator", "before")
    room.sql("UPDATE morse_store SET format = 99")
    assert "Its log says why" in room.error("send", "operator", "after")
    assert capfd.readouterr().err.count("newer morse") == 1
    room.env = room.host_env
    assert "newer morse" in room.error("token", "list")
    assert room.sql("SELECT body FROM messages WHERE kind = 'message'") == [("before",)]


def test_a_database_in_another_encoding_is_refused(room, cluster):
    cluster.sql(
        "CREATE DATABASE ascii TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'" + _libc(room)
    )
    assert "is in LATIN1" in room.error("token", "list", MORSE_DB=cluster.url_of("ascii"))


def _libc(room):
    return " LOCALE_PROVIDER libc" * (int(room.sql("SHOW server_version_num")[0][0]) >= 15_0000)


@pytest.mark.anyio
async def test_a_missing_extra_says_how_to_install_it(database, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=re.escape("morse-room[postgres]")):
        Mailbox("shop", environ={"MORSE_DB": database})


def test_an_agent_is_sent_to_a_server(room, cluster):
    harness = room.folder / "claude"
    harness.write_text("#!/bin/sh\necho 99.0.0\n"), harness.chmod(0o755)
    joining = room.error("join", "api", PATH=f"{room.folder}:{os.defpath}")
    for said in (room.error("inbox", agent="api"), joining):
        assert "morse serve" in said
        assert cluster.password not in said


def test_upkeep_on_the_host(room, cluster):
    room.run("send", "operator", "hello")
    assert "pg_dump" in room.error("backup", "copy.db")
    assert not (room.folder / "copy.db").exists()
    report = room.run("doctor")
    assert (report.returncode, "counters balance" in report.stdout) == (0, True)
    assert cluster.password not in report.stdout
    assert room.json("reset", "--force")["messages"] == 1
    assert room.sql("SELECT count(*) FROM search") == [(0,)]
