"""`setup` and `check` during a landing, their approval, and what `morse land` prints."""

import json

import pytest

from morse_core.config.location import FLEET_FILE
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.work import commands
from tests.cli.test_commands import on_a_terminal
from tests.store.test_faults import UNPRIVILEGED
from tests.work.landing_support import FAILS_ON_BAD, fleet, has_ended, land, outcomes, tip

pytestmark = pytest.mark.anyio


@pytest.fixture
async def task(shop):
    return await shop.finish(await shop.agent("api"), {"a": "1"})


@pytest.fixture
def run(tmp_path):
    """Runs a command, and returns how it ended and the lines that it printed."""

    async def run(command, **env):
        lines = []
        settings = Settings({"PATH": "/usr/bin:/bin"} | env)
        return await commands.run(command, tmp_path, settings, lines.append), lines

    return run


async def test_the_scratch_worktree_is_prepared_like_any_other_and_starts_clean(shop):
    shop.add_submodule()
    api = await shop.agent("api")
    shop.write({".env": "PORT", ".worktreeinclude": ".env\n"})
    check = "grep PORT ready && [ -e lib/lib.py ] && echo spoilt > cart.py && git commit -qam x"
    fleet(shop, setup="[ ! -e ready ] && cp .env ready", check=check)
    for name in "ab":
        assert outcomes(await land(shop, await shop.finish(api, {name: "1"}))) == ["landed"]
    assert (shop.read("cart.py"), shop.read("ready")) == ("TAX = 0\n", None)


async def test_the_work_cannot_choose_its_own_check(shop):
    fleet(shop, check=FAILS_ON_BAD)
    shop.commit({})
    await shop.finish(await shop.agent("api"), {"bad": "1", FLEET_FILE: 'check = "true"\n'})
    assert outcomes(await land(shop)) == ["sent back"]


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ({"check": "true; true"}, "check is now `true; true`"),
        ({}, "check is gone"),
        ({"check": "true", "setup": "true"}, "setup is `true`"),
    ],
)
async def test_a_changed_command_needs_yes_with_no_terminal(shop, task, now, said):
    fleet(shop, check="true")
    await shop.person.land([], yes=True)
    fleet(shop, **now)
    assert said in shop.room.error("land", "--all", **shop.command())
    assert shop.read("a") is None
    assert shop.room.run("land", "--all", "--yes", **shop.command()).returncode == 0
    assert await land(shop, yes=False) == []


async def test_a_changed_command_is_asked_about_at_a_terminal(shop, task):
    fleet(shop, check="true \x1b[2J")
    code, drawn = on_a_terminal(shop.room, "land", "--all", typed=b"\n", **shop.command())
    assert (bool(code), "\\u001b[2J" in drawn, shop.read("a")) == (True, True, None)
    code, drawn = on_a_terminal(shop.room, "land", "--all", typed=b"y\n", **shop.command())
    assert (code, "\x1b[2J" in drawn, shop.read("a")) == (0, False, "1")


@pytest.mark.parametrize("text", ["check = 1", "check = ", 'setup = "\\u0000"'])
def test_a_fleet_file_that_cannot_be_read_never_means_no_check(tmp_path, text):
    (tmp_path / ".morse").mkdir()
    (tmp_path / FLEET_FILE).write_text(text)
    with pytest.raises(InputError, match="Fix it first"):
        commands.read(tmp_path)


def test_a_fleet_file_is_read_as_people_save_it(tmp_path):
    (tmp_path / ".morse").mkdir()
    (tmp_path / FLEET_FILE).write_bytes(b'\xef\xbb\xbfCheck = " make "\r\n\r\nsetup = ""\r\n')
    assert commands.read(tmp_path) == (None, "make")


async def test_an_agent_cannot_land_or_approve(shop, task):
    fleet(shop, check="true")
    shop.room.error("land", "--all", "--yes", **shop.command("api"))
    shop.room.error("land", "--all", "--yes", "--as", "api", **shop.command())
    with pytest.raises(commands.UnapprovedError):
        await land(shop, yes=False)
    assert shop.read("a") is None


async def test_the_command_tells_each_step_and_result(shop, task):
    fleet(shop, check=FAILS_ON_BAD)
    bad = await shop.finish(await shop.agent("web"), {"bad": "1"})
    done = shop.room.run("land", f"#{task.id}", "web", "-y", **shop.command())
    checking, new = [f"Running check: {FAILS_ON_BAD}", "  | checking"], tip(shop)[:8]
    failure = f"Task {bad.id} failed the check (exit 1), and went back to web."
    assert done.stdout.splitlines() == [
        *(f"Merging task {task.id} into main.", *checking, f"Moved main to {new}."),
        *(f"Merging task {bad.id} into main.", *checking),
        f"✓ Task {task.id} landed on main as {new}.",
    ]
    assert (done.returncode, done.stderr) == (3, f"morse: {failure}\n")


async def test_json_keeps_the_checks_output_apart(shop, task):
    fleet(shop, check=FAILS_ON_BAD)
    assert "--all" in shop.room.error("land", **shop.command())
    done = shop.room.run("land", "--all", "--yes", "--json", **shop.command())
    assert [one["outcome"] for one in json.loads(done.stdout)["results"]] == ["landed"]
    assert "checking" in done.stderr.splitlines()


async def test_a_landing_goes_on_when_its_output_is_closed(shop, task):
    fleet(shop, check=FAILS_ON_BAD)
    command = shop.room.start("land", "--all", "--yes", **shop.command())
    command.stdout.close()
    assert (b"Traceback" in command.stderr.read(), shop.read("a")) == (False, "1")


async def test_a_flood_from_a_failing_check_makes_a_short_note(shop, task):
    fleet(shop, check="[ ! -e a ] || { seq 20000; seq -s '' 50000; echo the end; false; }")
    assert outcomes(await land(shop)) == ["sent back"]
    note = (await shop.boxes["api"].acting_as("api").inbox())[-1].body
    assert ("\n> the end\n" in note, len(note) < 3000) == (True, True)


async def test_a_command_gets_no_token_or_database_address(run):
    secrets = dict.fromkeys(("MORSE_TOKEN", "MORSE_TOKEN_FILE", "PGPASSWORD", "GIT_DIR"), "secret")
    _, lines = await run("env", MORSE_DB="postgresql://secret@localhost/db", KEPT="1", **secrets)
    assert ("KEPT=1" in lines, [line for line in lines if "secret" in line]) == (True, [])


async def test_a_commands_output_is_only_text(run):
    _, lines = await run(r"printf '\033[31mred\033[0m\r\n\033]0;title\007\n\377 last' >&2; cat")
    assert lines == ["red", "\\u001b]0;title\\u0007", "\ufffd last"]


@pytest.mark.parametrize("then", ["true", "trap '' TERM; kill 0"])
async def test_a_child_that_a_check_leaves_behind_is_ended(run, then):
    ending, lines = await run(f"trap '' TERM; sleep 60 & echo $!; {then}")
    assert (ending.code, has_ended(int(lines[0]))) == (0, True)


async def test_a_command_that_is_killed_ends_as_in_a_shell(run):
    assert (await run("kill -KILL $$"))[0].code == 137


async def test_a_read_only_folder_that_a_check_leaves_does_not_block_the_next_landing(shop, morse):
    fleet(
        shop, check="[ ! -e cache ] && mkdir -p cache/mod && : > cache/mod/a && chmod -R a-w cache"
    )
    api = await shop.agent("api")
    for name in "ab":
        task = await shop.finish(api, {name: "1"})
        done = await morse("land", task.id, "--yes", popen=UNPRIVILEGED)
        assert done.returncode == 0, done.stdout + done.stderr
