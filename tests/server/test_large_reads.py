"""A large read goes a page at a time, so that the server's other clients are served meanwhile."""

import json

import pytest

from morse_core import RefusedError, limits
from morse_core.server import answers
from morse_core.service import codec
from morse_core.store.mail import log

pytestmark = pytest.mark.anyio


async def test_it_is_loaded_in_pages_and_arrives_whole(served, api, monkeypatch):
    monkeypatch.setattr(log, "_PAGE_CHARACTERS", 1500)
    monkeypatch.setattr(answers, "_PAGE_CHARACTERS", 1500)
    sent = [f"{number} " * 500 for number in range(7)]
    for body in sent:
        await api.send("operator", body)
    loaded, load = [], log.load
    monkeypatch.setattr(
        log, "load", lambda tx, ids, *rest: loaded.append(ids) or load(tx, ids, *rest)
    )
    async with served.mailbox(await served.token(person=True)) as far:
        assert [message.body for message in await far.history(limit=7)] == sent
        assert list(map(len, loaded)) == [2, 2, 2, 1]
        monkeypatch.setattr(limits, "READ_CHARS", 6999)
        with pytest.raises(RefusedError, match="Ask for fewer"):
            await far.history(limit=7)


async def test_only_a_client_that_knows_pages_gets_them():
    answer = {"id": 1, "result": ["x" * 600_000] * 5, "loop": "web"}
    (whole,) = [text async for text in answers.frames(answer, in_pages=False)]
    pages = [json.loads(text) async for text in answers.frames(answer, in_pages=True)]
    assert codec.loads(whole) == answer
    assert [len(page.get("more") or page["result"]) for page in pages] == [2, 2, 1]
