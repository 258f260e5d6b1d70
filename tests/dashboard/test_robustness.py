"""Awkward text, a locked, reset or pruned store, and a second dashboard."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from rich.cells import cell_len

from morse_core.service import procedures
from morse_core.text import visible
from tests.support import bodies, service_of

pytestmark = pytest.mark.anyio

AWKWARD = "[/] [bold]x[/b \x1b[2J\x9b1m\x07\x00 \u202eevil\u2066 日本語 👨‍👩‍👧 ❤️ e\u0301\tz\r\nnext"
PANES = ("RoomHeader", "LogPane", "Roster", "NeedsYou", "Composer")


def assert_tidy(person, *selectors):
    for selector in selectors:
        for strip in person.strips(selector):
            assert visible(strip.text) == strip.text
            assert not {"\t", "\n"} & set(strip.text)
            assert cell_len(strip.text) == person.widget(selector).outer_size.width


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_awkward_text_in_every_field_stays_text_and_shifts_nothing(watch, box, size):
    async with watch(size) as person:
        await person.sees("Nobody has joined", "Roster")
        regions = [person.widget(pane).region for pane in PANES]
        odd = await box.join(
            "語" * 64, role=AWKWARD, description=AWKWARD, skills=[AWKWARD], harness=AWKWARD
        )
        await odd.set_status("working", AWKWARD)
        first = await odd.send("operator", "x" * 1024 * 1024)
        for body in ("語" * 300_000, "\u0301" * 5000, "> " * 900, "\u200b", AWKWARD):
            await odd.send("operator", body, subject=AWKWARD, thread_id=first.thread_id)
        await odd.set_status("blocked", AWKWARD)
        await odd.leave()
        await person.sees("7 need you", "RoomHeader")
        await person.sees("\\u001b[2J")

        def is_as_before():
            person.app.clear_notifications()  # a toast takes a row
            return [person.widget(pane).region for pane in PANES] == regions

        await person.until(is_as_before)
        assert_tidy(person, *PANES)
        await person.press("a", "enter")
        await person.sees("role       [/]", "FilterBanner")
        assert_tidy(person, "FilterBanner")
        await person.press("enter")
        await person.sees("\\u202eevil", "ThreadPane")
        assert_tidy(person, "ThreadPane")
        await person.press("home")
        await person.until(lambda: "xxxx" in person.text("ThreadPane"), "ThreadPane")
        await person.press("escape", "slash")
        await person.paste(AWKWARD)
        await person.press("escape")
        await person.send("@" + AWKWARD)
        await person.sees("not a valid name", "ComposerFooter")
        assert_tidy(person, "ComposerFooter", "ComposerInput")


async def test_a_locked_store_shows_a_status_line_and_recovers(watch, room, api, web):
    await api.send("web", "Before the lock")
    with closing(sqlite3.connect(room.store, isolation_level=None)) as locker:
        locker.execute("BEGIN IMMEDIATE")
        async with watch() as person:
            await person.sees("Before the lock")
            await person.sees("locked", "#status-line")
            await person.write("@api Through at last")
            await person.burst("enter")
            locker.rollback()
            assert bodies(await api.wait(timeout=30)) == ["Through at last"]
            await person.until(lambda: not person.widget("#status-line").display)


@pytest.mark.parametrize("how", ["reset", "deleted"])
async def test_a_reset_store_shows_a_status_line_and_recovers(watch, room, box, api, web, how):
    await api.send("web", "Old news")
    async with watch() as person:
        await person.sees("Old news")
        if how == "reset":
            await procedures.carry_out(
                service_of(box), await service_of(box).maintenance.plan_reset()
            )
        else:
            # In one step, or the dashboard could make a file in a folder that is half removed.
            shutil.rmtree(room.home.rename(room.folder / "deleted"))
        await person.sees("reset", "#status-line")
        await person.loses("Old news")
        await api.send("operator", "New news")
        await person.sees("New news")
        await person.sees("New news", "NeedsYou")


async def test_a_prune_takes_its_rows_off_the_screen_though_the_first_stays(watch, box, clock):
    await box.acting_as().send("later", "Kept unread", queue=True)
    api = await box.join("api")
    await box.acting_as().send("api", "Old news")
    await api.inbox(), await api.register()
    clock.advance(100)
    async with watch() as person:
        await person.sees("Old news")
        await procedures.carry_out(
            service_of(box), await service_of(box).maintenance.plan_prune(50, retire=False)
        )
        await person.sees("pruned", "#status-line")
        await person.loses("Old news")
        assert "Kept unread" in person.text()


async def test_a_reset_is_still_reported_after_its_error_clears(watch):
    async with watch() as person:
        line = person.widget("#status-line")
        line.show_error("The store is locked."), line.show_info("The room was reset.")
        assert "locked" in str(line.content)
        line.show_error(None)
        assert (line.display, "reset" in str(line.content)) == (True, True)


async def test_the_line_about_an_upgrade_goes_when_it_ends_or_fails(watch):
    async with watch() as person:
        line = person.widget("#status-line")
        person.app.show_upgrade(1500, 2000)
        await person.sees("75% of 2,000 messages", "#status-line")
        person.app.show_upgrade(2000, 2000)
        await person.until(lambda: not line.display)
        line.show_upgrade(1, 2), line.show_error("The disk is full."), line.show_error(None)
        assert not line.display


async def test_two_dashboards_watch_at_once_and_move_no_agents_receipt(watch, room, api, web):
    await api.send("web", "Between us")
    before = room.sql("SELECT * FROM deliveries")
    async with watch() as first:
        await first.sees("Between us")
        async with watch() as second:
            await second.sees("Between us")
            await second.press("enter")
            await second.sees("Between us", "ThreadPane")
            await second.press("escape")
            await second.send("@api From the second")
            await second.sees("From the second")
        await first.sees("From the second")
    assert room.sql("SELECT * FROM deliveries")[:1] == before
