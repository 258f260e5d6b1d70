import pytest

from morse_tui.dashboard.cells import clock_time
from morse_tui.dashboard.ink import DARK
from morse_tui.dashboard.thread import markdown

pytestmark = pytest.mark.anyio


def laid_out(body):
    return [segment for line in markdown.lay_out(body, 80, DARK) for segment in line]


async def test_enter_shows_the_whole_thread_and_each_recipients_fate(watch, box, api, web, clock):
    await (await box.join("db")).leave()
    asked = await web.post_question(
        "api,db", "**Why?**\n\n" + "\n".join(f"- point {n}" for n in range(9))
    )
    async with watch() as person:
        await person.sees("Why?")
        await person.press("enter")
        await person.sees("• point 8", "Sheet")
        assert "**" not in person.text("Sheet")
        assert "held, offline: Its reader was offline" in person.text("Sheet")
        clock.advance(5)
        await api.inbox()
        clock.advance(5)
        await api.reply(asked.thread_id, "Because.")
        times = (clock_time(clock.wall - ago, seconds=True) for ago in (10, 5, 0))
        await person.sees("delivered {} · read {} · answered {}".format(*times), "Sheet")
        await person.sees("Because.", "Sheet")


async def test_inlined_mail_says_so(watch, room, api, web):
    await web.send("api", "Short news")
    room.sql("UPDATE deliveries SET inlined = 1, announced = 1")
    async with watch() as person:
        await person.sees("Short news")
        await person.press("enter")
        await person.sees("· inlined", "Sheet")


async def test_a_long_thread_is_paged_and_opens_at_the_chosen_message(watch, api, web):
    first = await api.send("web", "step 000")
    for number in range(1, 30):
        await api.send("web", f"step {number:03}", thread_id=first.thread_id)
    async with watch() as person:
        await person.sees("step 029")
        await person.press("enter")
        await person.sees("step 029", "Sheet")
        sheet = person.widget("Sheet")
        for number in range(28, 16, -1):
            await person.press("p")
            await person.until(lambda n=number: sheet.chosen.body == f"step {n:03}", "Sheet")
        await person.sees("step 017", "Sheet")


async def test_only_the_persons_mail_that_came_onto_the_screen_is_read(watch, api):
    async def read():
        return [one.state == "read" for one in await api.receipts()]

    first = await api.send("operator", "first\n" + "line\n" * 30)
    for word in ("middle", "last"):
        await api.reply(first.thread_id, f"{word}\n" + "line\n" * 30)
    async with watch((80, 24)) as person:
        await person.sees("3 need you", "RoomHeader")
        await person.press("enter")
        await person.sees("last", "Sheet")
        await person.press("escape")
        await person.sees("2 need you", "RoomHeader")
        assert await read() == [False, False, True]
        await person.press("enter")
        await person.sees("last", "Sheet")
        await person.press("home", "escape")
        await person.sees("1 needs you", "RoomHeader")
        assert await read() == [True, False, True]


def test_code_is_highlighted():
    colours = {
        s.text.strip(): s.style.color for s in laid_out("```python\nreturn 42\n```") if s.style
    }
    assert colours["return"] != colours["42"]


@pytest.mark.parametrize(
    "body",
    [
        "[here](https://example.invalid/x)",
        "<https://example.invalid/x>",
        "![alt](https://example.invalid/x)",
        "[unused]: https://example.invalid/x",
        "<div>kept</div>",
        "<!-- kept -->",
        "&#x202e; &#27;",
        "[bold]markup[/]",
    ],
)
def test_links_are_inert_and_nothing_is_hidden(body):
    segments = laid_out(body)
    assert "".join(segment.text for segment in segments).strip() == body
    assert not any(segment.style and segment.style.link for segment in segments)
