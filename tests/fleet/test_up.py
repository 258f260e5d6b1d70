"""`up`, `down`, `attach` and `join --detach`, with a stand-in harness in real tmux."""

import asyncio
import hashlib
import json
import os
import shlex
import subprocess

import psutil
import pytest

from morse_core import Mailbox
from morse_core.harnesses.prompt import OPENING
from tests.harnesses.workspace import save
from tests.support import eventually

pytestmark = pytest.mark.timeout(600)  # each starts dozens of processes

AWKWARD = """--it's "$HOME" `id` #{pid};"""


def test_down_and_up_give_back_the_folder_conversation_task_mail_and_stop(fleet):
    text = json.dumps(AWKWARD)
    fleet.write(
        f"[agents.api]\nworktree = true\nprompt = {text}\nargs = ['--model', {text}]\n[agents.web]"
    )
    assert [one["state"] for one in fleet.up(API_KEY="first-secret").values()] == ["started"] * 2
    (first,), tree = fleet.runs("api"), fleet.project / ".morse/worktrees/api"
    assert (first["folder"], first["env"]["API_KEY"]) == (str(tree), "first-secret")
    assert first["arguments"][-3:] == [AWKWARD, "--", f"{OPENING} Then:\n\n{AWKWARD}"]
    assert fleet.git("status", "--porcelain", "-uall") == "?? .morse/fleet.toml\n"

    server = psutil.Process(first["pid"]).parent()
    kept = [path.read_bytes() for path in (fleet.home / ".morse/fleets").rglob("*.*")]
    assert "first-secret" not in repr((server.environ(), server.cmdline(), kept))

    (tree / "draft.txt").write_text("unsaved")
    task = fleet.json("task", "add", "Checkout")["task"]["id"]
    fleet.out("task", "take", str(task), "--as", "api")
    fleet.out("send", "api", "still here")
    fleet.out("stop", "api")
    assert fleet.out("down", "api") == "Mid-turn, and will be cut short: api.\nEnded api.\n"
    assert [one["online"] for one in map(fleet.roster().get, ("api", "web"))] == [False, True]
    assert fleet.json("status")["stalls"][0]["kind"] == "task"  # it left, and did not die

    assert fleet.up(OTHER="second") == {
        "api": {"name": "api", "state": "started", "resumed": True},
        "web": {"name": "web", "state": "running"},
    }
    second, api = fleet.runs("api")[1], fleet.roster()["api"]
    assert (second["conversation"], second["prompt"]) == (first["conversation"], None)
    assert (second["env"].get("API_KEY"), second["env"]["OTHER"]) == (None, "second")
    assert (api["tasks"], api["stop"], api["branch"]) == ([task], "asked", "morse/api")
    assert api["unread"] >= 1
    assert (tree / "draft.txt").read_text() == "unsaved"

    assert fleet.json("down")["ended"] == ["api", "web"]
    assert "begins afresh" in fleet.up("web")["web"]["notes"][0]  # it never had a prompt
    assert "resumed" not in fleet.up("api", "--fresh")["api"]
    assert fleet.runs("api")[2]["prompt"] == first["prompt"]
    assert fleet.roster()["api"]["stop"] == "asked"


def test_two_ups_start_each_agent_once_and_a_failure_stops_no_other(fleet):
    fleet.write("[agents.bad]\nargs = ['--crash']\n[agents.web]\ncount = 2")
    both = [fleet.start("up", "--yes") for _ in range(2)]
    printed = "".join(one.communicate()[0] for one in both)
    assert 3 in [one.returncode for one in both]
    assert "bad did not start" in printed
    assert "  | the licence has expired" in printed
    assert "`morse up` tries again" in printed
    assert [len(fleet.runs(name)) for name in ("web1", "web2")] == [1, 1]
    assert fleet.roster()["web1"]["role"] == "web"
    assert "Did you mean 'web1'?" in fleet.run("down", "webb1").stderr
    assert fleet.json("down", "web")["ended"] == ["web1", "web2"]


def test_an_agent_can_call_for_help_within_limits(fleet):
    fleet.write("max_agents = 1")
    lead = {"MORSE_AGENT": "lead", "CLAUDECODE": "1"}
    for words in (["--", "--model", "x"], ["--prompt", "x"]):
        refused = fleet.run("join", "aide", "--detach", *words, **lead)
        assert (refused.returncode, "no arguments" in refused.stderr) == (3, True)
    assert fleet.out("join", "aide", "--detach", "--role", "qa", **lead) == "✓ aide started.\n"
    aide = fleet.roster()["aide"]
    assert (aide["started_by"], aide["role"]) == ("lead", "qa")
    assert "CLAUDECODE" not in fleet.runs("aide")[0]["env"]
    assert "max_agents" in fleet.run("join", "more", "--detach", **lead).stderr
    for command in ("up", "down"):
        assert "Only a person" in fleet.run(command, **lead).stderr


def test_the_first_run_inside_the_persons_own_tmux(fleet):
    own = fleet.sockets / "own"
    morse = shlex.join(fleet.command)
    script = f"{morse} up; {morse} attach builder"
    fleet.tmux(
        own, "new-session", "-d", "-x120", "-y40", "/bin/sh", "-c", f"{script}; echo back; read x"
    )

    def sees(words):
        eventually(lambda: words in fleet.tmux(own, "capture-pane", "-p"))

    sees("Write it, and start them?")
    fleet.tmux(own, "send-keys", "Enter")
    sees("q quit")
    assert [name for name, one in fleet.roster().items() if one.get("harness")] == [
        *("builder", "lead", "reviewer")
    ]
    fleet.tmux(own, "send-keys", "q")
    sees("builder is ready")
    fleet.tmux(own, "send-keys", "F12")
    sees("detached")
    assert len(fleet.tmux(own, "list-windows", "-a").splitlines()) == 1
    assert fleet.json("up")["agents"][0] == {"name": "lead", "state": "running"}


@pytest.mark.parametrize("is_ended", [False, True])
def test_leaving_the_dashboard_says_that_agents_run_on_only_if_they_do(fleet, is_ended):
    fleet.write("[agents.api]")
    own, script = fleet.sockets / "own", f"{shlex.join(fleet.command)} up --yes; echo back; read x"
    fleet.tmux(own, "new-session", "-d", "-x120", "-y40", "/bin/sh", "-c", script)

    def shown():
        return fleet.tmux(own, "capture-pane", "-p")

    eventually(lambda: "q quit" in shown())
    if is_ended:
        fleet.out("down")
    fleet.tmux(own, "send-keys", "q")
    eventually(lambda: "\nback" in shown())
    assert ("They run on" in shown()) != is_ended


def test_status_names_an_agent_until_it_has_joined(fleet):
    fleet.write("[agents.api]\nargs = ['--ask']")
    assert "api has not joined yet" in fleet.out("up", "--yes", BETWEEN_LOOKS="0")
    assert fleet.up()["api"]["notes"] == ["it has not joined yet: `morse attach api` shows why"]
    printed = fleet.out("status")
    assert printed.startswith("shop: no agents; 1 started but not joined\n")
    assert "api has not joined yet, and may be asking you something: morse attach api" in printed
    assert fleet.json("status")["not_joined"] == ["api"]
    (socket,) = fleet.sockets.rglob("morse-*")
    fleet.tmux(socket, "send-keys", "-t", "api", "Enter")
    eventually(lambda: "all is well" in fleet.out("status"))


def test_only_an_agent_that_is_still_asking_is_offered_a_visit(fleet):
    fleet.write("[agents.asker]\nargs = ['--ask']\ncount = 2\n[agents.slow]\nargs = ['--silent']\n")
    own, command = fleet.sockets / "own", [*fleet.command, "up", "--yes"]
    fleet.env["BETWEEN_LOOKS"] = "0"
    fleet.tmux(own, "new-session", "-d", "-x120", "-y40", *command)

    def shown():
        return fleet.tmux(own, "capture-pane", "-p")

    eventually(lambda: "Go to asker1's terminal?" in shown())
    assert ("slow started" in shown(), shown().count("Trust this folder?")) == (True, 2)
    assert "─" not in shown()
    (socket,) = fleet.sockets.rglob("morse-*")
    fleet.tmux(socket, "send-keys", "-t", "asker2", "Enter")
    eventually(lambda: fleet.roster().get("asker2", {}).get("online"))
    fleet.tmux(own, "send-keys", "n", "Enter")
    eventually(lambda: "q quit" in shown())


def test_a_new_or_changed_file_runs_only_with_consent(fleet):
    fleet.write("[agents.api]\nargs = ['--crash']")
    refused = fleet.run("up")
    assert (refused.returncode, "--yes" in refused.stderr) == (3, True)
    assert "api: claude --crash" in refused.stdout
    assert not [*fleet.sockets.rglob("morse-*")]
    assert "did not start" in fleet.run("up", "--yes").stdout
    assert "did not start" in fleet.run("up").stdout
    fleet.write("[agents.api]\nargs = ['--crash', '--again']")
    assert "--yes" in fleet.run("up").stderr


def test_with_no_tmux_it_prints_commands_that_do_the_same(project):
    (project.bin / "tmux").unlink(missing_ok=True)
    project.write(f"[agents.api]\nworktree = true\nprompt = {json.dumps(AWKWARD)}")
    refused = project.run("up")
    assert (refused.returncode, "install tmux" in refused.stderr) == (3, True)
    script = f'morse() {{ pwd; printf "%s\\n" "$@"; }}\n{refused.stdout}'
    printed = subprocess.check_output(["/bin/sh", "-c", script], env=project.env, text=True)
    tree = str(project.project / ".morse/worktrees/api")
    assert printed.splitlines() == [
        tree,
        "join",
        "api",
        "--harness=claude",
        f"--prompt={AWKWARD}",
        "--resume",
    ]


def test_through_a_server_each_gets_its_own_token_and_tmux_none(fleet, room):
    room.serve()
    fleet.env |= {name: room.env[name] for name in ("MORSE_URL", "MORSE_TOKEN")}
    fleet.write("[agents.api]\n")
    assert fleet.up()["api"]["state"] == "started"
    (socket,) = (path for path in fleet.sockets.rglob("*") if path.is_socket())
    seen = f"{fleet.runs('api')} {fleet.tmux(socket, 'show-environment', '-g')}"
    assert room.env["MORSE_TOKEN"] not in seen
    assert [token["name"] for token in room.json("token", "list")["tokens"]] == ["api", "operator"]
    assert fleet.json("down")["ended"] == ["api"]
    assert fleet.roster()["api"]["online"] is False


def test_through_a_server_the_starter_is_the_person_that_the_token_names(fleet, room):
    fleet.env |= {"MORSE_URL": room.serve().url}
    fleet.env |= {"MORSE_TOKEN": room.issue("teammate", "--person", "--all-rooms")}
    fleet.out("join", "aide", "--detach")
    assert fleet.roster()["aide"]["started_by"] == "teammate"


def test_setup_holds_up_only_its_own_agent_and_clean_follows_down(fleet):
    setup = "echo in ${PWD##*/}; case $PWD in */bad) exit 9;; esac; read go < ../../../gate"
    fleet.write(
        f"setup = {json.dumps(setup)}\ncheck = 'make test'\n"
        "[agents.api]\nworktree = true\n[agents.bad]\nworktree = true\n"
    )
    os.mkfifo(gate := fleet.project / "gate")
    save(fleet.project / ".env", "")
    starting = fleet.start("up", "--yes", GIT_DIR=str(fleet.project / ".git"))
    with gate.open("w") as opened:  # this returns once api's setup is reading
        assert fleet.json("down", "--clean", "api")["kept"] == [
            {"name": "api", "why": "it is starting"}
        ]
        opened.write("go\n")
    printed = starting.communicate()[0]
    assert starting.returncode == 3
    for words in ("  | make test", "api is in setup", "api started", "  | in bad", ".env was not"):
        assert printed.count(words) == 1, printed
    assert "bad did not start; setup failed (exit 9)" in printed
    assert not (fleet.home / "bad.runs").exists()
    assert "GIT_DIR" not in fleet.runs("api")[0]["env"]
    save(fleet.project / ".morse/worktrees/api/draft.py", "")
    assert fleet.out("down", "--clean").splitlines()[-3:] == [
        "Ended api.",
        "Removed the worktree of bad.",
        "Kept the worktree of api: it has 1 uncommitted file.",
    ]


def test_join_passes_on_no_git_location(project):
    given = {"GIT_DIR": str(project.project / ".git"), "GIT_INDEX_FILE": "x", "GIT_EDITOR": "ed"}
    save(project.bin / "claude", '#!/bin/sh\n[ "$1" = --version ] && echo 99.0.0 || env\n')
    printed = project.run("join", "api", **given).stdout
    assert [name for name in given if f"{name}=" in printed] == ["GIT_EDITOR"]


def approve_as_0_2(fleet, text):
    fleet.write(text)
    name = hashlib.sha256(bytes(fleet.project / ".morse/fleet.toml")).hexdigest()
    digest = hashlib.sha256(text.encode()).hexdigest()
    return save(fleet.home / ".morse/fleets/trusted" / name, digest)


def test_a_file_that_0_2_approved_needs_no_new_consent(fleet):
    approve_as_0_2(fleet, "[agents.api]\nargs = ['--crash']")
    assert "the licence has expired" in fleet.run("up").stdout


@pytest.mark.parametrize("is_older", [True, False])
def test_0_2s_approval_covers_only_a_role_that_is_older(fleet, is_older):
    role = save(fleet.project / ".morse/roles/api.md", "---\nharness: gemini\n---\n")
    record, at = approve_as_0_2(fleet, "[agents.api]"), role.stat().st_ctime
    os.utime(role, (0, 0))
    os.utime(record, (at, at + (60 if is_older else -60)))
    assert ("--yes" not in fleet.run("up").stderr) == is_older
    role.unlink()
    assert ("--yes" in fleet.run("up").stderr) == is_older


def test_consent_is_to_the_plan_and_a_worktree_cannot_change_it(fleet):
    fleet.write(text := "[agents.api]\nworktree = true\nargs = ['--crash']\n")
    fleet.run("up", "--yes")
    fleet.write(f"# A comment changes no plan.\n{text}")
    role = "---\nharness: gemini\n---\n"
    save(fleet.project / ".morse/worktrees/api/.morse/roles/api.md", role)
    assert "the licence has expired" in fleet.run("up").stdout  # which only `claude` says
    save(fleet.project / ".morse/roles/api.md", role)
    refused = fleet.run("up")
    assert ("--yes" in refused.stderr, "api: gemini --crash" in refused.stdout) == (True, True)


def test_a_refused_resume_begins_afresh_and_an_agent_that_left_the_file_is_named(fleet):
    fleet.write("[agents.api]\nprompt = 'Begin'")
    fleet.up()
    fleet.out("down")
    (note,) = fleet.up(STAND_IN_FORGETS="1")["api"]["notes"]
    assert "afresh" in note
    first, second = fleet.runs("api")
    assert second["conversation"] != first["conversation"]
    assert second["prompt"] == first["prompt"]
    fleet.write("[agents.web]\nargs = ['--crash', '--model small']")
    done = fleet.run("up", "--yes")
    assert "api was already running; it is no longer in the fleet file" in done.stdout
    assert 'write "--model", "small".' in done.stderr


@pytest.mark.anyio
async def test_a_name_that_another_machine_holds_is_not_said_to_be_running(
    fleet, room, monkeypatch
):
    room.serve()
    fleet.env |= {name: room.env[name] for name in ("MORSE_URL", "MORSE_TOKEN", "MORSE_ROOM")}
    fleet.write("[agents.web]")
    monkeypatch.setattr("morse_core.service.remote.link.this_host", lambda: "laptop ")
    async with Mailbox(environ=room.env | {"MORSE_TOKEN": room.issue("web")}) as theirs:
        await theirs.join("web")
        refused = await asyncio.to_thread(fleet.run, "up", "--yes")
        assert (refused.returncode, "on the host laptop" in refused.stdout) == (3, True)
        printed = await asyncio.to_thread(fleet.out, "down")
        assert printed == "Still online, in other terminals: web.\n"


def test_an_agent_is_shown_as_started_while_anothers_setup_runs(fleet):
    fleet.write("setup = 'read go < ../../../gate'\n[agents.api]\nworktree = true\n[agents.web]")
    os.mkfifo(gate := fleet.project / "gate")
    starting = fleet.start("up", "--yes")
    with gate.open("w") as opened:
        assert any("web started" in line for line in starting.stdout)
        opened.write("go\n")
    assert "api started" in starting.stdout.read()
