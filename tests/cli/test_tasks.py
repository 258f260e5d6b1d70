"""Tasks and files from the command line."""

import json
import re
import shlex
import subprocess
import time

import pytest

from morse_core.harnesses import prompt
from morse_core.mcp_server import dispatch
from tests.cli.test_commands import HOSTILE
from tests.support import Clock, service_of

pytestmark = pytest.mark.anyio


@pytest.fixture
def repository(room):
    subprocess.run(["git", "init", "-q", "-b", "cart", str(room.folder)], check=True)
    return room.folder.resolve()


@pytest.fixture
def clock():
    """Starts at the real time, since `digest` and `files` show only what is recent."""
    return Clock(time.time())


def follow(room, lead, printed):
    """Runs the command that an earlier one suggested."""
    return room.run(*shlex.split(re.search(f"{lead}: morse (.*)", printed)[1])).stdout


def test_an_agent_can_do_a_task_by_following_what_is_printed(room, repository):
    room.run("register", "api")
    words = ["task", "add", "Cart", "--body", "-", "--paths", "src/**, *.sql", "--paths", r"a\,b"]
    first = room.json(*words, stdin="\ufeffIn cents.")["task"]
    assert first["paths"] == ["src/**", "*.sql", r"a\,b"]
    second = room.json("task", "add", "Test it", "--after", first["thread_id"])["task"]
    assert (second["state"], second["after"]) == ("waiting", [first["id"]])

    taken = follow(room, "start on it", room.run("inbox", "--as", "api").stdout)
    assert "  | Cart\n  | \n  | In cents.\n" in taken
    shown = room.run("status").stdout
    assert re.search(rf"api .* working +#{first['id']} +Cart\n", shown)
    assert f"Cart · on cart in {repository.name}/" in room.run("roster").stdout
    assert "2 unfinished tasks" in shown
    assert f"waiting on {first['id']}" in shown
    refusal = room.error("--as", "web", "task", "done", f"#{first['id']}")
    assert "taken by api" in refusal

    finished = follow(room, "is finished", taken)
    assert f"Task {second['id']} is yours" in follow(room, "could run", finished)
    assert room.json("task", "--as", "api", "drop", str(second["id"]))["task"]["state"] == "open"
    assert "cancelled" in room.run("task", "cancel", str(second["id"])).stdout
    assert room.json("task", "take", "--as", "api") == {"task": None}


async def test_a_task_is_in_every_account_of_the_room_and_stays_text(room, script, api):
    task = await script.add_task(HOSTILE, paths="src/**")
    await api.take_task()
    await api.finish_task(task.id, note=HOSTILE)
    shape = {"id": task.id, "thread_id": task.thread_id, "title": HOSTILE, "state": "done"}
    shape |= {"owner": "api", "paths": ["src/**"], "note": HOSTILE}
    exported = map(json.loads, room.run("export").stdout.splitlines())
    for messages in (room.json("log")["messages"], exported):
        assert [one["task"] for one in messages if "task" in one] == [shape]
    assert room.json("thread", task.thread_id)["task"] == shape
    assert room.json("digest")["tasks"] == [shape]
    assert "- state: done\n- owner: `api`\n" in room.run("export", "--format", "markdown").stdout
    _, row = room.run("task", "list", "--all").stdout.splitlines()
    assert row.isprintable()


async def test_the_list_comes_in_pages(room, script):
    ids = [(await script.add_task(f"job {number}")).id for number in range(4)]
    await script.cancel_task(ids[1])
    assert [one["id"] for one in room.json("task")["tasks"]] == [ids[0], *ids[2:]]
    first = room.run("task", "list", "--all", "-n", "2").stdout
    second = follow(room, "Next page", first)
    assert [re.findall(r"job (\d)", page) for page in (first, second)] == [["0", "1"], ["2", "3"]]
    assert "Next page" not in second


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("add Cart --paths a.py b.py", "Quote the title"),
        ("add fix the -h flag", "Put -- before"),
        ("add Cart --after 1,x", "'x' is not a task's id"),
        ("take 99", "no task 99"),
    ],
)
async def test_bad_input_adds_nothing(room, box, words, cause):
    assert cause in room.error("task", *words.split())
    assert await box.tasks(finished=True) == []


async def test_files_takes_any_spelling_of_a_path(room, repository, box, api, web):
    (repository / "src").mkdir()
    (repository / "link").symlink_to("src")
    for name in ("api", "web"):
        await service_of(box).turns(name).before_edit(f"/trees/{name}", name, ["src/cart.py"])
    task = await api.add_task("Cart", paths="src/**")
    await api.take_task(task.id)
    spellings = ["cart.py", "../link/cart.py", str(repository / "src/./cart.py"), ".", "../../x"]
    found = room.json("files", *spellings, cwd=repository / "src")
    (use,) = found["files"]
    assert (use["path"], use["overlap"], found["outside"]) == ("src/cart.py", True, ["../../x"])
    assert use["claims"] == [{"owner": "api", "task": task.id}]
    assert {edit["agent"] for edit in use["edits"]} == {"api", "web"}
    assert re.search(rf"src/\*\* +api +holds it for task {task.id}", room.run("files").stdout)


async def test_a_command_leaves_the_worktree_of_an_agent_with_a_server(room, repository, box, api):
    await service_of(box).turns("api").before_edit("/trees/api", "own", [])
    room.json("task", "take", "--as", "api")
    assert [(a.branch, a.worktree) for a in await box.roster()] == [("own", "/trees/api")]


@pytest.mark.parametrize("woken", [False, True])
def test_the_prompt_teaches_tasks_within_its_budget(woken):
    tools, shell = (prompt.text("asker", "shop", "operator", woken=woken, shell=s) for s in (0, 1))
    assert "morse_task" in tools
    assert all(f"`morse task {action}" in shell for action in ("add", "take", "done"))
    assert len(f"{tools}\n{dispatch.instructions(is_woken=woken)}".encode()) <= 1958


async def test_a_task_is_sent_back_and_given_to_another(room, script, api, web):
    task = await script.add_task("Write the cart", to="api")
    await api.finish_task(task.id)
    room.json("task", "reopen", f"#{task.id}", "--note", "-", stdin="two\nlines\n")
    assert room.json("task", "assign", str(task.id), "web")["task"]["to"] == ["web"]
    assert "  | two\n  | lines" in room.run("task", "take", agent="web").stdout


async def test_status_and_digest_count_the_rows_that_they_do_not_show(box, room):
    for number in range(25):
        agent = await box.join(f"agent{number}")
        await agent.set_status("blocked", f"reason {number}")
        await agent.leave()
    status, digest = (room.run(command).stdout for command in ("status", "digest"))
    for text in (status, digest):
        assert "25 things need a person" in text
        assert (text.count("blocked:agent"), "5 more `blocked` rows" in text) == (20, True)
    assert ("5 more offline" in status, "5 more agents changed" in digest) == (True, True)
    assert len(room.json("status")["stalls"]) == 25
