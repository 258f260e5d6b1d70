import asyncio
import itertools

import pytest
from textual import events

from morse_core.service import procedures
from morse_tui.dashboard.screens.thread import markdown
from morse_tui.dashboard.themes import DARK
from morse_tui.dashboard.widgets.cells import clock_time
from tests.support import service_of

pytestmark = pytest.mark.anyio


def laid_out(body):
    return [segment for line in markdown.lay_out(body, 80, DARK) for segment in line]


async def test_enter_shows_the_whole_thread_and_each_recipients_receipt(
    watch, box, api, web, clock
):
    await (await box.join("db")).leave()
    asked = await web.post_question(
        "api,db", "**Why?**\n\n" + "\n".join(f"- point {n}" for n in range(9))
    )
    async with watch() as person:
        await person.sees("Why?")
        await person.press("enter")
        await person.sees("• point 8", "ThreadPane")
        assert "**" not in person.text("ThreadPane")
        assert "held: Its reader was offline" in person.text("ThreadPane")
        clock.advance(5)
        await api.inbox()
        clock.advance(5)
        await api.reply(asked.thread_id, "Because.")
        times = (clock_time(clock.wall - ago, seconds=True) for ago in (10, 5, 0))
        await person.sees("delivered {} · read {} · answered {}".format(*times), "ThreadPane")
        await person.sees("Because.", "ThreadPane")


async def test_inlined_mail_says_so(watch, room, api, web):
    await web.send("api", "Short news")
    room.sql("UPDATE deliveries SET inlined = 1, announced = 1")
    async with watch() as person:
        await person.sees("Short news")
        await person.press("enter")
        await person.sees("· shown in a notice", "ThreadPane")


async def test_a_long_thread_is_paged_and_opens_at_the_chosen_message(watch, api, web):
    first = await api.send("web", "step 000")
    for number in range(1, 30):
        await api.send("web", f"step {number:03}", thread_id=first.thread_id)
    async with watch() as person:
        await person.sees("step 029")
        await person.press("enter")
        await person.sees("step 029", "ThreadPane")
        pane = person.widget("ThreadPane")
        for number in range(28, 16, -1):
            await person.press("p")
            await person.until(lambda n=number: pane.chosen.body == f"step {n:03}", "ThreadPane")
        await person.sees("step 017", "ThreadPane")


async def test_the_choice_stays_on_the_screen_through_a_scroll_and_a_resize(watch, api, web):
    first = await api.send("web", "step 0")
    for number in range(1, 10):
        await api.reply(first.thread_id, f"step {number}\n" + "word " * 40)

    def choice_is_shown(step):
        chosen = person.widget("ThreadPane").chosen
        return chosen and chosen.body.startswith(step) and "▎" in person.row(step, "ThreadPane")

    async with watch() as person:
        await person.sees("step 9")
        await person.press("enter")
        await person.until(lambda: choice_is_shown("step 9"), "ThreadPane")
        await person.resize(80, 24)
        await person.until(lambda: choice_is_shown("step 9"), "ThreadPane")
        await person.press("home")
        await person.sees("step 0", "ThreadPane")
        assert person.widget("ThreadPane").chosen.id - first.id < 5
        assert "▎" in person.text("ThreadPane")


async def test_quick_steps_skip_nothing_at_the_turn_of_a_page(watch, api):
    first = await api.send("operator", "step 0")
    for number in range(1, 45):
        await api.reply(first.thread_id, f"step {number}")
    async with watch((80, 24)) as person:
        await person.sees("45 need you", "RoomHeader")
        await person.press("n", "enter")
        await person.sees("step 0", "ThreadPane")
        pane = person.widget("ThreadPane")
        chosen = [first.id]
        while chosen[-1] < first.id + 44:
            await person.app.screen.run_action("step(1)")
            chosen.append(pane.chosen.id)
            await asyncio.sleep(0.001)
        assert {b - a for a, b in itertools.pairwise(chosen)} <= {0, 1, 2}


async def test_a_double_click_on_a_need_leaves_its_thread_open(watch, api):
    await api.send("operator", "News")
    async with watch((200, 50)) as person:
        await person.sees("News", "NeedsYou")
        x, y = person.widget("NeedsYou").content_region.top_right
        x -= 2
        await person.pilot.click(offset=(x, y))
        await person.sees("News", "ThreadPane")
        dialog = person.app.screen
        dialog.post_message(events.Click(dialog, x, y, 0, 0, 1, False, False, False, chain=2))
        await person.settle()
        assert person.app.screen is dialog
        await person.pilot.click(offset=(x, y))
        await person.until(lambda: person.app.screen is not dialog)


async def test_only_the_persons_mail_that_came_onto_the_screen_is_read(watch, api):
    async def read():
        return [one.state == "read" for one in await api.receipts()]

    first = await api.send("operator", "first\n" + "line\n" * 30)
    for word in ("middle", "last"):
        await api.reply(first.thread_id, f"{word}\n" + "line\n" * 30)
    async with watch((80, 24)) as person:
        await person.sees("3 need you", "RoomHeader")
        await person.press("enter")
        await person.sees("last", "ThreadPane")
        await person.press("escape")
        await person.sees("2 need you", "RoomHeader")
        assert await read() == [False, False, True]
        await person.press("enter")
        await person.sees("last", "ThreadPane")
        await person.press("home")
        await person.sees("first", "ThreadPane")
        await person.press("escape")
        await person.sees("1 needs you", "RoomHeader")
        assert await read() == [True, False, True]


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("| a | b |\n|---|---|\n| x | `cat f | sort` NEVER |", "NEVER"),
        (f"| a | b |\n|---|---|\n| {'x' * 70}Ω | {'y' * 70} |", "Ω"),
        ("|" + " a |" * 40 + " Ω |\n|" + "-|" * 41, "Ω"),
        ("1. one\n5. five", "5 five"),
    ],
)
def test_tables_and_lists_lose_nothing(body, word):
    assert word in "".join(segment.text for segment in laid_out(body))


def test_a_whole_table_and_plain_emphasis_are_drawn():
    segments = laid_out("(**Mind** *this*)\n\n| a | b |\n|---|---|\n| x | y \\| z |")
    text = "".join(segment.text for segment in segments)
    assert (text.count("|"), "*" in text, "─" in text) == (1, False, True)


async def test_a_rewrap_or_a_prune_keeps_the_place_in_a_thread(watch, box, api, web, clock):
    first = await api.send("web", "start")
    await api.reply(first.thread_id, "pruned")
    await web.inbox(), await web.register()
    await api.reply(first.thread_id, "\n".join(f"row {n}" for n in range(90)))
    await api.reply(first.thread_id, "last")
    clock.advance(100)
    async with watch((80, 24)) as person:
        await person.sees("last")
        await person.press("up", "up", "enter")
        await person.sees("row 0", "ThreadPane")
        await person.press("pagedown", "pagedown")
        await person.sees("row 50", "ThreadPane")
        pane = person.widget("ThreadPane")
        await person.resize(90, 24)
        await procedures.carry_out(
            service_of(box), await service_of(box).maintenance.plan_prune(50, retire=False)
        )
        await person.until(lambda: len(pane.entries) == 3)
        await person.settle()
        await person.sees("row 50", "ThreadPane")
        assert pane.chosen.body.startswith("row 0")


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
        r"edit pkg/__init__.py and _x_, rm C:\dir\*.txt, 2*3*4, a**2 + b**2, src/**/*.py",
    ],
)
def test_links_are_inert_and_nothing_is_hidden(body):
    segments = laid_out(body)
    assert "".join(segment.text for segment in segments).strip() == body
    assert not any(segment.style and segment.style.link for segment in segments)
