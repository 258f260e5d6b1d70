import pytest

from morse_tui.dashboard.state import bookmark
from tests.support import service_of

pytestmark = pytest.mark.anyio


async def test_the_log_marks_where_the_person_left_off_and_sums_up_since(watch, box, api, web):
    seen = await api.send("web", "Seen before leaving")
    async with watch((80, 24)) as person:
        await person.sees("Seen before leaving")
        assert not person.row("you left off here")
        await person.press("end")
    assert (await service_of(box).queries.left_off()).message_id == seen.id
    thread = (await api.send("web", "First of the news")).thread_id
    for number in range(39):
        await api.send("web", f"more {number}", thread_id=thread)
    await web.set_status("blocked", "need the password")
    async with watch((80, 24)) as person:
        await person.sees("40 since you left off", "#log")
        await person.press("b")
        line = await person.sees("you left off here")
        rows = person.text().split("\n")
        assert "Seen before leaving" in rows[rows.index(line) - 1]
        assert "First of the news" in rows[rows.index(line) + 1]
        await person.press("w")
        for words in ("since you left off", "web is blocked", "40  First of the news"):
            await person.sees(words, "DigestList")
        await person.press("end", "enter")
        await person.sees("First of the news", "ThreadPane")


async def test_an_open_dashboard_that_nobody_watches_keeps_the_mark(watch, box, api, monkeypatch):
    seen = await api.send("operator", "Seen")
    async with watch() as person:
        await person.sees("Seen")
        await person.press("end")
        monkeypatch.setattr(bookmark, "AWAY_SECONDS", 0)
        await api.send("operator", "While away")
        await person.sees("While away")
        await person.sees("you left off here")
    assert (await service_of(box).queries.left_off()).message_id == seen.id
