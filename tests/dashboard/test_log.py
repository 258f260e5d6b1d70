import asyncio
import re

import pytest
from textual import events

from benchmarks.fill import fill
from morse_tui.dashboard.panes.log.window import MOST_GROUPS

pytestmark = pytest.mark.anyio


async def chat(sender, to, count, words="note"):
    for number in range(count):
        await sender.send(to, f"{words} {number:03}")


async def test_an_empty_room_says_how_to_add_an_agent(watch, box):
    async with watch((80, 24)) as person:
        await person.sees("morse join NAME")
        assert "morse up" in person.text()
        await box.join("api")
        await person.sees("api joined")
        assert "morse join" not in person.text()


async def test_a_receipt_changes_in_place_and_in_shape(watch, api, web):
    async with watch() as person:
        sent = await web.post_question("api", "Cents or euros?")
        rows = []
        for mark, step in (
            ("◇ delivered", api.inbox),
            ("✓ read", lambda: api.reply(sent.thread_id, "Cents.")),
            ("⇄ replied", web.inbox),
        ):
            await person.sees_mark("? Cents or euros?", mark)
            rows.append(
                (person.text().index("Cents or euros?"), person.row("Cents or").index(mark))
            )
            await step()
        assert len(set(rows)) == 1
        assert "api → web" in await person.sees("↳ Cents.")


async def test_a_broadcast_counts_its_readers(watch, box, api, web):
    await (await box.join("lead")).send("*", "Ship it")
    await api.inbox()
    async with watch() as person:
        await person.sees_mark("» Ship it", "◆ read 1/2")
        await web.inbox()
        await person.sees_mark("» Ship it", "✓ read 2/2")


async def test_repeats_fold_long_bodies_collapse_and_days_break(watch, api, web, clock):
    await api.send("web", "\n".join(f"line {n}" for n in range(30)))
    clock.advance(86400)
    for _ in range(130):
        await api.send("web", "again")
    async with watch() as person:
        await person.sees("×130 again")
        await person.sees("… 30 lines")
        assert "line 5" not in person.text()
        assert len(re.findall(r"─ \w+day \d+ \w+ \d{4} ─", person.text())) == 2


async def test_scrolled_up_it_holds_still_and_counts_what_is_new(watch, api, web):
    await chat(api, "web", 80)
    async with watch() as person:
        await person.sees("note 079")
        await person.press("pageup")
        before = re.findall(r"note \d+", person.text())
        await chat(web, "api", 7, "fresh")
        await person.sees("↓ 7 new", "#log")
        assert re.findall(r"(?:note|fresh) \d+", person.text()) == before
        await person.press("end")
        await person.sees("fresh 006")
        await person.sees("live", "#log")


async def test_keys_and_the_mouse_reach_any_point_of_a_long_history(watch, room):
    await asyncio.to_thread(fill, room.store, room="shop", messages=5000, agents=3)
    async with watch() as person:
        log = person.widget("LogPane")
        await person.until(lambda: log.chosen)
        last = log.chosen.id
        await person.press("home")
        await person.sees("agent0, agent1, agent2 joined")
        await person.press("right_square_bracket", "right_square_bracket")
        await person.until(lambda: 900 < log.chosen.id < 1100)
        await person.pilot.click(log, (log.size.width - 1, log.size.height // 2))
        await person.until(lambda: 2300 < log.chosen.id < 2700)
        while log.chosen.id > 1900:
            log.action_page(-3)
            await asyncio.sleep(0.01)
        ids = [group.first_id for group in log.window.groups]
        assert ids == list(range(ids[0], ids[0] + len(ids)))
        assert len(ids) <= MOST_GROUPS
        await person.press("end")
        await person.until(lambda: log.chosen.id == last)


async def test_the_wheel_leaves_the_tail_and_rejoins_it(watch, api, web):
    await chat(api, "web", 50)
    async with watch() as person:
        await person.sees("note 049")
        log = person.widget("LogPane")
        log.post_message(events.MouseScrollUp(log, 5, 5, 0, 0, 0, False, False, False))
        await person.sees("End follows", "#log")
        assert "note 049" not in person.text()
        log.post_message(events.MouseScrollDown(log, 5, 5, 0, 0, 0, False, False, False))
        await person.sees("live", "#log")
        assert "note 049" in person.text()


async def test_resizing_rewraps(watch, api, web):
    await api.send("web", "first " + "word " * 14 + "last")
    async with watch((200, 40)) as person:
        assert "last" in await person.sees("first")
        await person.resize(80, 24)
        await person.until(lambda: person.row("last") and "first" not in person.row("last"))
        await person.send("@web sent")
        await person.sees("delivered", "SendStatus")
        for size in ((20, 6), (1, 1), (80, 24)):
            await person.resize(*size)
        await person.sees("first")


async def test_text_is_selected_with_the_mouse_and_copied(watch, api, web):
    await api.send("web", "copy these words please\n" + "more\n" * 900)
    async with watch() as person:
        row = await person.sees("copy these")
        x, y = row.index("these"), person.text().split("\n").index(row)
        await person.pilot.mouse_down("LogPane", (x, y))
        await person.pilot.hover("LogPane", (x + 10, y))
        await person.pilot.mouse_up("LogPane", (x + 10, y))
        await person.press("y")
        await person.until(lambda: person.app.clipboard == "these words")
        await person.press("escape", "y")
        await person.until(lambda: person.app.clipboard.count("more") == 900)


async def test_search_narrows_the_log_and_jumps_to_context(watch, api, web):
    await chat(api, "web", 3, "before")
    await web.send("api", 'the needle is "here"')
    await chat(api, "web", 120)
    async with watch() as person:
        await person.press("slash")
        await person.paste('needle "')
        await person.sees("the needle")
        assert "note" not in person.text()
        await person.press("enter", "o")
        await person.sees("before 002")
        assert person.row("the needle").startswith("▌")
        assert "note 000" in person.text()


async def test_filters_by_thread_and_kind(watch, api, web):
    asked = await web.post_question("api", "Which port?")
    await api.send("web", "Unrelated")
    await api.reply(asked.thread_id, "8080")
    async with watch() as person:
        await person.sees("8080")
        await person.press("t")
        await person.loses("Unrelated")
        assert "Which port?" in person.text()
        await person.press("f", "down", "enter")
        await person.loses("8080")
        await person.sees(f"thread {asked.thread_id} · kind ask", "FilterBanner")
        await person.press("escape")
        await person.sees("Unrelated")


async def test_the_word_being_typed_matches_by_its_start(watch, api, web):
    await api.send("web", "the needle")
    await api.send("web", "the hay")
    async with watch() as person:
        await person.sees("the hay")
        await person.burst("slash", *"nee")
        await person.loses("the hay")
        await person.sees("the needle")
        await person.press("space")
        await person.loses("the needle")


async def test_macos_terminal_copies_through_pbcopy_or_says_why_not(
    watch, api, web, tmp_path, monkeypatch
):
    await api.send("web", "naïve")
    async with watch() as person:
        await person.sees("naïve")
        monkeypatch.setenv("TERM_PROGRAM", "Apple_Terminal")
        monkeypatch.setenv("PATH", str(tmp_path))
        await person.press("up", "y")
        await person.sees("Not copied", "Toast")
        (tmp_path / "pbcopy").write_text('#!/bin/sh\n/bin/cat > "$0.out"\n')
        (tmp_path / "pbcopy").chmod(0o755)
        await person.press("y")
        await person.sees("Copied.", "Toast")
        assert (tmp_path / "pbcopy.out").read_bytes() == "naïve".encode()


async def test_a_run_of_joins_and_departures_is_one_line(watch, box, api, web):
    await (await box.join("db")).leave()
    async with watch() as person:
        await person.sees("api, web joined · db joined and left")
        await box.join("db")
        await person.sees("api, web joined · db left and came back")
        await api.send("web", "qa joined")
        await box.join("ci")
        assert "qa" not in await person.sees("ci joined")


@pytest.mark.parametrize(
    ("subject", "shown"),
    [
        ("the build", "The build is red."),
        ("The bui…", "The build is red."),
        ("The build is red", "The build is red."),
        ("The bu", "The bu · The build is red."),
        ("Urgent", "Urgent · The build is red."),
    ],
)
async def test_a_subject_that_only_repeats_the_body_is_left_out(watch, api, web, subject, shown):
    await api.send("web", "The build is red.", subject=subject)
    async with watch() as person:
        assert f"  {shown}  " in await person.sees("is red")
