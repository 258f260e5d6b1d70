import os
import subprocess

import psutil
import pytest

from morse_core.work import findings
from morse_core.work.project import Project
from morse_tui.dashboard.screens.review import screen
from morse_tui.dashboard.themes import DARK, LIGHT
from tests.dashboard.driver import SIZE, watching
from tests.dashboard.repository import Shop, write

pytestmark = pytest.mark.anyio

CART = "".join(f"line_{number} = {number}\n" for number in range(1, 41))
EDITED = CART.replace("_2 = 2\n", "_2 = 'two'\n").replace("line_30 = 30\n", "")
DIFF, HEADER, FACTS = "DiffView", "ReviewHeader", "ReviewFacts"


@pytest.fixture
async def shop(room):
    async with Shop(room, {"cart.py": CART, "old.txt": "kept\n"}) as shop:
        yield shop


@pytest.fixture
def watch(shop):
    return lambda size=SIZE, folder=shop.root: watching(shop.connect(), size, folder)


@pytest.fixture
def gate(shop, tmp_path):
    """Sets a check that prints its pid, and waits. Calling the result lets it pass."""
    os.mkfifo(fifo := tmp_path / "gate")
    shop.set_check(f'printf "[/] %s $$\\n" pid; read _ < {fifo}')
    return lambda: fifo.write_text("go\n")


async def review(person):
    await person.sees("to review", "NeedsYou")
    await person.press("n", "enter")
    await person.sees("main", HEADER)


async def told(person, words):
    await person.until(lambda: any(words in n.message for n in person.app._notifications), "*")


async def closed(person):
    await person.until(lambda: person.app.screen is person.app.main_screen, "*")


def chosen(person):
    return " ".join(person.row("▌", DIFF).strip("│ ").split())


def style_of(person, words):
    return next(s.style for strip in person.strips(DIFF) for s in strip if words in s.text)


async def test_a_diff_has_its_files_numbers_and_colours_and_moves_by_hunk_and_file(shop, watch):
    first = await shop.finish("api", "Rename it", {"old.txt": None, "new.txt": "kept\n"})
    files = {"cart.py": EDITED, "logo.png": b"\0\1", "zeros.csv": "0\n" * 5000 + "last\n"}
    task = await shop.finish("api", "Spell two", files, note="Only the second.")
    async with watch() as person:
        await review(person)
        assert f"#{task.id} Spell two" in person.text(HEADER)
        assert "Only the second." in person.text(FACTS)
        assert f"#{first.id} Rename it" in person.row("brings", FACTS)
        assert "+1 −2" in person.row("M cart.py", "FileList")
        assert "binary" in person.row("A logo.png", "FileList")
        assert person.row("R new.txt ← old.txt", DIFF)
        for colors in (DARK, LIGHT):
            assert style_of(person, "two").color == colors.tokens["Literal", "String"].color
            assert style_of(person, "two").bgcolor == colors.added_words.bgcolor
            assert style_of(person, "line_30").bgcolor == colors.removed.bgcolor
            await person.press("d")
        await person.press("]", "]", "j")
        assert chosen(person) == "▌ 27 27 line_27 = 27"
        await person.press("[", "[", "j", "j")
        assert chosen(person) == "▌ 2 − line_2 = 2"
        await person.press("n", "n", "p")
        assert "logo.png" in chosen(person)
        assert "logo.png" in person.row("▌", "FileList")
        await person.press("tab", "end", "enter", "j")
        assert "5,001 changed lines are folded" in chosen(person)
        await person.press("enter", "end")
        assert "5001 + last" in person.row("last", DIFF)
        await person.press("home", "space")
        assert not person.row("line_2", DIFF)


async def test_a_review_says_that_it_brings_a_task_that_was_sent_back(shop, watch):
    first = await shop.finish("api", "Rename it", {"old.txt": None, "new.txt": "kept\n"})
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    await (await shop.agent("api")).reopen_task(first.id, "Keep the old name.")
    async with watch() as person:
        await review(person)
        assert f"It brings task {first.id}, which was sent back" in person.text(FACTS)


async def test_hostile_text_stays_text_and_a_long_line_can_be_read_at_80x24(shop, watch):
    name = os.fsdecode(b"[b]\x1b[2J\xff\n.py")
    code = "\x1b]0;x\x07[/] \u202e\tend\r\na\rb\x0cc\n" + "x" * 1_000_000 + "FAR END\n"
    await shop.finish("api", "[/] \x1b[31m", {name: code}, note="[/red]\x1b[0m")
    async with watch((80, 24)) as person:
        await review(person)
        shown = "".join(person.screen())
        assert shown.isprintable()
        for words in (r"[b]\u001b[2J\xff⏎.py", r"\u001b]0;x\u0007[/] \u202e", "end␍", "[/red]"):
            assert words in shown
        assert r"3 + xxx" in shown
        await person.press("end", "k", "dollar_sign")
        assert "FAR END" in chosen(person)
        await person.press("h")
        assert "FAR END" not in chosen(person)
        await person.press("0", "c", "x", "enter", "S", "enter")
        await closed(person)
    (message,) = await (await shop.agent("api")).inbox()
    assert "[b]\\u001b[2J\\xff⏎.py:3\n> xxx" in message.body
    assert len(message.body) < 1000


async def test_comments_are_kept_edited_and_sent_back_and_the_next_work_opens(shop, watch):
    task = await shop.finish("api", "Spell two", {"cart.py": EDITED})
    await shop.finish("web", "Add a form", {"form.ts": "let a;\n"})
    async with watch() as person:
        await review(person)
        await person.press("]", "j", "j")
        await person.type("cWhy?\rjjcqLX]?[\rjjcgone\r")
        await person.sees("3 comments", DIFF)
        await person.press("c", "ctrl+u", "enter", "escape", "q")
        await told(person, "Quit again to throw them away")
        await review(person)
        assert person.row("┃ Why?", DIFF)
        assert "●2" in person.row("cart.py", "FileList")
        await person.press("]", "j", "j", "enter")
        await person.type(" Say.\rSNearly.\r")
        await person.sees("Add a form", HEADER)
        assert not person.app.main_screen.has_unsent_comments
    (message,) = await (await shop.agent("api")).inbox()
    assert message.thread_id == task.thread_id
    assert message.person
    assert "Nearly.\n\ncart.py:2" in message.body
    assert "cart.py:2 (removed line)\n> line_2 = 2\nWhy? Say." in message.body
    assert "cart.py:2\n> line_2 = 'two'\nqLX]?[" in message.body
    assert "gone" not in message.body


async def test_uncommitted_work_cannot_land_but_takes_comments_and_can_be_discarded(shop, watch):
    await shop.edit("api", {"cart.py": EDITED})
    await shop.edit("web", {"cart.py": CART.replace("_2 = 2\n", "_2 = 'zwei'\n")})
    async with watch() as person:
        assert "+1 −2 ≠" in await person.sees("api", "Roster")
        await person.press("B")
        await person.sees("api, web, and would conflict", "Overlaps")
        await person.press("escape", "a")
        assert "V review api" in person.text("KeyFooter")
        await person.press("V")
        await person.sees("uncommitted work", FACTS)
        await person.press("L")
        await told(person, "cannot land until api commits")
        await person.type("cSplit this.\rS\r")
        await told(person, "Wrote to api, with 1 comment")
        (message,) = await (await shop.agent("api")).inbox()
        assert message.body == "cart.py\nSplit this."
        await person.press("X", "n")
        assert (shop.worktree("api") / "cart.py").read_text() == EDITED
        await person.press("X", "y")
        await told(person, "refs/morse/discarded/api")
        await closed(person)
        assert (shop.worktree("api") / "cart.py").read_text() == CART


async def test_a_landing_goes_on_while_the_person_is_elsewhere(shop, watch, gate):
    await shop.finish("api", "First", {"a.py": "a = 1\n"})
    task = await shop.finish("api", "Second", {"b.py": "b = 1\n"})
    await shop.edit("api", {"later.py": "c = 1\n"})
    async with watch() as person:
        await review(person)
        await person.press("L")
        await person.sees("[/] pid", "LandingOutput")
        await person.press("escape")
        await person.sees(f"Landing task {task.id} on main", "StatusLine")
        await person.send("@api Still here")
        await person.sees("Still here")
        await person.press("O")
        await person.sees("[/] pid", "LandingOutput")
        await person.press("escape")
        person.app.main_screen.enter("other")
        await person.sees("other", "RoomHeader")
        gate()
        await told(person, f"Task {task.id} landed on main")
        await told(person, "Your check passed.")
        assert not person.widget("StatusLine").display
    assert shop.git("ls-tree", "--name-only", "main").split() == [
        *("a.py", "b.py", "cart.py", "old.txt")
    ]


async def test_a_new_check_asks_first_and_a_repeated_key_lands_nothing_unseen(
    shop, watch, monkeypatch
):
    monkeypatch.setattr(screen, "LOOKING_SECONDS", 1000)
    shop.set_check("test ! -e form.ts || { echo no forms; exit 1; }", approved=False)
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    task = await shop.finish("web", "Add a form", {"form.ts": "let a;\n"})
    async with watch() as person:
        await review(person)
        await person.press("L")
        await person.sees("check is `test ! -e form.ts", "Static")
        await person.press("n")
        assert person.app.main_screen.landings.latest is None
        await person.press("L", "y")
        await person.sees("Add a form", HEADER)
        assert (shop.root / "cart.py").read_text() == EDITED
        await person.press("L")
        await told(person, "Look at it first")
        monkeypatch.setattr(screen, "LOOKING_SECONDS", 0)
        await person.press("L")
        await person.sees("went back to web", "LandingOutput")
        await person.sees(f"Task {task.id} is open", FACTS)
        assert not (shop.root / "form.ts").exists()


async def test_only_the_commit_on_the_screen_lands(shop, watch):
    task = await shop.finish("api", "Spell two", {"cart.py": EDITED})
    api, before = await shop.agent("api"), shop.git("rev-parse", "main")
    async with watch() as person:
        await review(person)
        await person.type("]jjjcHm.\r")
        await api.reopen_task(task.id, "More.")
        await api.take_task(task.id)
        write(shop.worktree("api"), {"cart.py": "unseen = 1\n"})
        await api.finish_task(task.id)
        await person.press("L", "y")
        await told(person, "Review it again")
        assert shop.git("rev-parse", "main") == before
        await person.press("r")
        await person.sees("(was on cart.py:2) Hm.", DIFF)
        await person.press("L", "y")
        await closed(person)
        assert (shop.root / "cart.py").read_text() == "unseen = 1\n"
        await person.sees("Nothing needs you", "NeedsYou")
        await told(person, "No check is set.")
        await person.sees("✓ landed")


async def test_quitting_during_a_landing_ends_its_check_and_moves_nothing(shop, watch, gate):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    before = shop.git("rev-parse", "main")
    async with watch() as person:
        await review(person)
        await person.press("L")
        check = psutil.Process(int((await person.sees("[/] pid", "LandingOutput")).split()[3]))
        await person.press("escape", "q")
        await told(person, "Quit again to stop it")
        await person.press("q")
    assert not check.is_running()
    assert shop.git("rev-parse", "main") == before


async def test_the_board_follows_a_merge_by_hand_and_then_no_git_runs(shop, watch, monkeypatch):
    await shop.finish("web", "Clash", {"cart.py": CART.replace("_2 = 2\n", "_2 = 'zwei'\n")})
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    async with watch() as person:
        await person.press("B")
        assert "± review" in await person.sees("api", "TaskColumn.-done")
        shop.git("merge", "-q", "morse/api")
        await person.sees("landed", "TaskColumn.-done")
        await person.press("j", "V")
        await person.sees("It conflicts with main in cart.py", FACTS)
        await person.press("escape", "escape")
        await person.loses("api's task", "NeedsYou")
        polls, refresh = [], findings.refresh

        async def counted(project):
            polls.append(await refresh(project))

        monkeypatch.setattr(findings, "refresh", counted)
        monkeypatch.setattr(subprocess, "run", None)
        await person.until(lambda: polls)
        assert polls == [False]


async def test_work_of_another_room_or_repository_says_so(shop, watch, tmp_path):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    async with watch(folder=tmp_path) as person:
        await person.press("n", "V")
        await person.sees("in no git repository", DIFF)
        await person.press("L", "S", "c", "X", "n", "]", "end", "l", "enter", "escape")
        await closed(person)
    async with watching(shop.connect(MORSE_ROOM="other"), folder=shop.root) as person:
        await person.press("n", "enter")
        await told(person, "run `morse --room shop`")
        await closed(person)


async def test_the_composer_reopens_and_assigns(shop, watch):
    task = await shop.finish("api", "Spell two", {"cart.py": EDITED})
    web = await shop.agent("web")
    async with watch((80, 24)) as person:
        await person.send(f"/task reopen {task.id} ")
        await person.sees("Write it as /task reopen ID NOTE", "ComposerFooter")
        await person.paste("Again.\n" * 400)
        await person.press("enter")
        await person.sees(f"sent back task {task.id}", "SendStatus")
        await person.press("B")
        await person.sees("note Again.⏎Again.", "TaskDetails")
        await person.write(f"/task assign {task.id} @w")
        await person.press("tab", "enter")
        await person.sees("for web", "TaskColumn.-open")
    await web.take_task(task.id)
    assert (shop.worktree("web") / "cart.py").read_text() == EDITED


async def test_work_is_sent_back_and_landed_through_a_server(shop, served):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    await shop.finish("web", "Add a form", {"form.ts": "let a;\n"})
    token = await served.token(person=True, all_rooms=True)
    remote = shop.connect(MORSE_URL=served.url, MORSE_TOKEN=token)
    async with watching(remote, SIZE, shop.root) as person:
        await review(person)
        await person.sees("two", DIFF)
        await person.type("SUse a number.\r")
        await person.sees("Add a form", HEADER)
        await person.press("escape")
        await person.loses("Spell two", "NeedsYou")
        await review(person)
        await person.press("L")
        await closed(person)
        await person.loses("to review", "NeedsYou")
    assert (shop.root / "form.ts").read_text() == "let a;\n"
    assert (shop.root / "cart.py").read_text() == CART
    (message,) = await (await shop.agent("api")).inbox()
    assert message.person
    assert "Use a number." in message.body


async def test_of_two_tasks_that_finished_at_once_the_later_is_reviewed(room, shop, watch):
    first = await shop.finish("api", "Spell two", {"cart.py": EDITED})
    second = await shop.finish("api", "Add a form", {"form.ts": "let a;\n"})
    room.sql(f"UPDATE tasks SET changed_at = {first.changed_at}")
    async with watch() as person:
        await person.sees(f"task {second.id} and 1 more", "NeedsYou")
        await review(person)
        assert f"#{second.id} Add a form" in person.text(HEADER)


async def test_a_task_that_has_lost_its_commit_still_goes_back(shop, watch):
    task = await shop.finish("api", "Spell two", {"cart.py": EDITED})
    async with watch() as person:
        await review(person)
        await person.app.main_screen.feed.member.discard("api")
        await person.type("SStart again.\r")
        await told(person, f"Task {task.id} went back to api")
        await closed(person)
    api = await shop.agent("api")
    assert any("Start again." in message.body for message in await api.inbox())
    assert (await api.take_task(task.id)).commit is None


async def test_a_failing_git_is_told_and_the_screen_recovers(shop, watch):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    settings = shop.root / ".git/config"
    sound = settings.read_text()
    async with watch() as person:
        await review(person)
        settings.write_text("[broken")
        await person.press("r")
        await person.sees("cannot be reviewed here", DIFF)
        assert "config" in person.text(DIFF)
        await person.press("L", "S", "X", "n", "]", "c")
        settings.write_text(sound)
        await person.press("r")
        await person.sees("Spell two", HEADER)


async def test_looking_from_an_unrelated_repository_changes_no_figure(room, shop):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    await shop.edit("api", {"more.py": "1\n"})
    (other := room.folder / "other").mkdir()
    shop.git("-C", other, "init", "-q")
    shop.git("-C", other, "commit", "-qm", "Another start", "--allow-empty")
    async with shop.connect() as there:
        before = await there.queries.changes(), await there.queries.code()
        assert all(before)
        assert await findings.refresh(Project(there, other))
        assert (await there.queries.changes(), await there.queries.code()) == before


async def test_leaving_all_changes_goes_back_to_the_task_that_was_chosen(shop, watch):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    await shop.finish("api", "Add a form", {"form.ts": "let a;\n"})
    async with watch() as person:
        await person.press("B")
        await person.sees("Spell two", "TaskColumn.-done")
        await person.press("down", "V")
        await person.sees("Spell two", HEADER)
        await person.press("a")
        await person.sees("All that api has changed", HEADER)
        await person.press("a")
        await person.sees("#", HEADER)
        assert "Spell two" in person.text(HEADER)


async def test_a_reply_typed_in_the_tasks_thread_lands_nothing(shop, watch):
    await shop.finish("api", "Spell two", {"cart.py": EDITED})
    async with watch() as person:
        await review(person)
        await person.press("t")
        await person.sees("Spell two", "ThreadPane")
        await person.press("r", "L", "G", "T", "M")
        assert person.app.main_screen.landings.latest is None
        await told(person, "press S")
