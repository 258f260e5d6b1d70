"""Tasks in the dashboard: the board, `/task`, and their place in the other panes."""

import pytest

from morse_core import service
from morse_core.errors import InputError
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.composer.task_drafts import AddTaskCommand, MoveTaskCommand

pytestmark = pytest.mark.anyio


def column(state):
    return f"TaskColumn.-{state}"


async def open_board(person):
    await person.press("B")
    await person.sees("+ add", "KeyFooter")


async def test_the_board_follows_tasks_and_moves_them(watch, box, api, web):
    store = await web.add_task("Store [/b] \x1b[2J", paths="src/")
    tests = await web.add_task("Test it", after=[store.id])
    async with watch((80, 24)) as person:
        await open_board(person)
        await person.sees(f"on #{store.id}", column("waiting"))
        await person.sees("Store [/b] \\u001b", column("open"))
        await api.take_task(store.id)
        await person.sees(f"#{store.id} api", column("taken"))
        await person.press("right", "enter")
        await person.sees("▶ taken  api  from web", "ThreadPane")
        await person.press("escape", "U", "enter")
        await person.sees("Store", column("open"))
        await person.press("left", "D", "o", "k", "enter")
        await person.sees("Store", column("done"))
        await person.sees("Test it", column("open"))
        await person.press("C", "enter")
        await person.sees("Test it", column("cancelled"))
        await person.press("plus")
        await person.paste(f"Ship it --to api --after {tests.id}")
        await person.press("enter")
        await person.sees("is cancelled", "ComposerFooter")
        await person.press("escape", "escape")
        await open_board(person)
        await person.sees("/task add Ship it", "ComposerInput")  # the draft was kept
    found = [(task.state, task.note) for task in await box.tasks(finished=True)]
    assert found == [("done", "ok"), ("cancelled", None)]


async def test_the_log_roster_and_digest_show_a_task_as_it_stands(watch, box, api, web):
    async with watch() as person:
        first = await web.add_task("Same")
        await web.add_task("Same", after=[first.id])
        await person.sees("◌ waiting")
        await person.sees_mark(f"# {first.id} Same", "□ open")
        await person.send(f"/task add Don't ship --to @api --after #{first.id} --paths a/ 'b c'")
        await person.sees_mark("Don't ship", "◌ waiting")
        await api.take_task(first.id)
        await person.sees_mark(f"# {first.id} Same", "▶ taken api")
        await person.sees(f"#{first.id} Same", "Roster")
        await api.finish_task(first.id, note="all green")
        await person.sees_mark("Don't ship", "□ open")
        await person.press("w")
        await person.sees(f"✓ #{first.id} Same · all green", "DigestList")
    added = (await box.tasks())[-1]
    assert (added.to, added.after, added.paths) == (("api",), (first.id,), ("a/", "b c"))


async def test_a_stops_note_is_no_tasks_title_and_no_arrow_points_at_nobody(watch, box, api):
    own, kept = await api.add_task("Own"), await api.add_task("Kept")
    await api.cancel_task(own.id)
    await api.take_task(kept.id)
    await box.acting_as().stop("api", note="Wrong branch")
    async with watch() as person:
        row = await person.sees("stop asked · “Wrong branch”", "Roster")
        assert f"#{kept.id} Kept" in row
        assert "→" not in await person.sees("was cancelled")


async def test_a_stalled_task_is_dropped_from_needs_you(watch, box, api, web):
    task = await web.add_task("Store")
    await api.take_task(task.id)
    await api.leave()
    async with watch((80, 24)) as person:
        await person.sees("is taken by api", "NeedsYou")
        await person.press("n")
        await person.sees("U drop", "KeyFooter")
        await person.press("U", "enter")
        await person.loses("is taken by api", "NeedsYou")
    assert [task.state for task in await box.tasks()] == ["open"]


async def test_an_overlap_is_shown_and_needs_nobody(watch, room, clock, api, web):
    async with service.connect(environ=room.env, clock=clock) as hooks:
        await hooks.turns("api").before_edit("/shop", "main", ["cart.py"])
        await hooks.turns("web").before_edit("/trees/web", "morse/web", ["cart.py"])
    async with watch() as person:
        await person.sees("1 overlap", "Roster")
        await person.sees("all is well", "RoomHeader")
        await open_board(person)
        await person.sees("cart.py was edited by api, web", "Overlaps")
        await person.sees("No tasks yet", "TaskDetails")


@pytest.mark.parametrize(
    ("draft", "command"),
    [
        ("/task add Add --verbose\nWhy", AddTaskCommand("Add --verbose", "Why", [], [], [])),
        ("/task add A --after=3,t4 --to a,b", AddTaskCommand("A", None, ["a", "b"], [3, 4], [])),
        ("/task drop #12 too slow", MoveTaskCommand("drop", 12, "too slow")),
    ],
)
def test_task_commands_parse(draft, command):
    assert drafts.parse(draft, []) == command


@pytest.mark.parametrize(
    ("draft", "error"),
    [
        ("/task done 12x", "Write it as"),
        ("/task add", "Write it as"),
        ("/task add A --afer 3", "Did you mean --after"),
        ("/task add A --after", "needs a value"),
        ("/task add --after 3 A", "not a task's id"),
    ],
)
def test_a_wrong_task_command_says_how_to_write_it(draft, error):
    with pytest.raises(InputError, match=error):
        drafts.parse(draft, [])
