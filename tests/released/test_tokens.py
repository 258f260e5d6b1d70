"""Tokens that 0.2 issued get their issuer where the store knows it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from morse_core import doctor, service

pytestmark = pytest.mark.anyio

TOKENS = [
    # id, name, is_person, parent_id, issued_by
    (101, "guest", True, None, None),
    (102, "guest2", True, None, "guest"),
    (103, "lead", False, None, "guest2"),
    (104, "aide", False, 103, "guest2"),
    (105, "stray", False, None, "revoked-long-ago"),
]


async def test_a_revocation_reaches_them_and_doctor_lists_the_rest(room):
    room.home.mkdir()
    shutil.copy(Path(__file__).with_name("format-2.db"), room.store)
    with closing(sqlite3.connect(room.store)) as old, old:
        old.executemany(
            """INSERT INTO tokens (id, digest, key, name, is_person, parent_id, issued_by, room,
                                   created_at) VALUES (?1, ?2, ?2, ?2, ?3, ?4, ?5, 'shop', 0)""",
            TOKENS,
        )
    async with service.connect(environ=room.env) as opened:
        (finding,) = await doctor._check_tokens(opened)
        ended = await opened.tokens.revoke("guest")
    assert "`morse token revoke stray`" in finding.detail
    assert [token.name for token in ended] == ["aide", "guest", "guest2", "lead"]
