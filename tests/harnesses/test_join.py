import asyncio
import json
import shlex
import subprocess
import tomllib

import pytest

from morse_core import Mailbox
from morse_core.harnesses import documents, prompt
from morse_core.harnesses.adapters import NAMES
from morse_core.mcp_server.schemas import INSTRUCTIONS
from tests.harnesses.workspace import save

WOKEN, PARKS = "end your turn: morse wakes you", "Nothing wakes you"


def values(plan, option):
    return [plan["command"][n + 1] for n, word in enumerate(plan["command"]) if word == option]


def taught(plan):
    return next(text for path, text in plan["files"].items() if path.endswith("prompt.md"))


def test_join_becomes_the_harness_and_says_which_role_it_used(workspace):
    role = save(
        workspace.project / ".morse/roles/backend.md", "---\nrole: API\nskills: sql\n---\nBe terse."
    )
    process = workspace.start("join", "backend", "--skills", "go", "--", "--room", "x", "$(hi)")
    out, err = process.communicate()
    seen = json.loads(out)
    assert (process.returncode, seen["pid"]) == (7, process.pid)
    assert str(role) in err
    assert seen["arguments"][-3:] == ["--room", "x", "$(hi)"]
    expected = {"AGENT": "backend", "ROOM": "shop", "ROLE": "API", "SKILLS": "go"}
    assert {name: seen["env"][f"MORSE_{name}"] for name in expected} == expected
    # With no terminal Claude Code is in print mode, where a watcher would hold it for ever.
    assert "asyncRewake" not in out
    assert "Be terse." in out


@pytest.mark.parametrize("harness", NAMES)
def test_a_dry_run_writes_nothing_and_prints_a_command_that_a_shell_can_run(workspace, harness):
    script = workspace.out(
        "join", "backend", "--harness", harness, "--dry-run", "--role", "it's `x`"
    )
    assert list(workspace.home.iterdir()) == []
    seen = json.loads(subprocess.run(["/bin/sh", "-c", script], env={}, capture_output=True).stdout)
    assert (seen["env"]["MORSE_ROLE"], seen["env"]["MORSE_HARNESS"]) == ("it's `x`", harness)


@pytest.mark.parametrize(
    ("words", "variables", "idle"),
    [
        ([], {}, "wake"),
        (["--park"], {}, "park"),
        (["--", "-p", "hi"], {}, "park"),
        (["--", "--settings", '{"disableAllHooks": true}'], {}, "park"),
        ([], {"STAND_IN_VERSION": "1.0.0"}, "park"),
        (["--harness", "gemini"], {}, "park"),
        (["--harness", "codex"], {}, "wake"),
        (["--harness", "codex", "--", "-m", "x", "exec", "hi"], {}, "park"),
        (["--harness", "opencode"], {}, "wake"),
        (["--harness", "opencode", "--", "run", "hi"], {}, "park"),
    ],
)
def test_the_prompt_says_how_this_launch_really_idles(workspace, words, variables, idle):
    plan = workspace.plan(*words, **variables)
    assert plan["idle"] == idle
    assert (WOKEN in taught(plan), PARKS in taught(plan)) == (idle == "wake", idle == "park")
    assert plan["env"].get("MORSE_WAIT_SECONDS") == (None if idle == "wake" else "900")


@pytest.mark.parametrize(
    ("words", "opens"),
    [
        ([], False),
        (["--park", "--", "--model", "opus", "--add-dir", "a", "b"], True),
        (["--park", "--", "--model", "opus", "Build it"], False),
        (["--harness", "codex", "--", "resume", "--last"], True),
        (["--harness", "codex", "--", "-c", "a=b", "Build it"], False),
        (["--harness", "gemini", "--", "-i", "Build it"], False),
        (["--harness", "opencode", "--", "--model", "a/b"], True),
    ],
)
def test_an_agent_that_could_not_hear_without_a_first_turn_is_given_one(workspace, words, opens):
    assert (prompt.OPENING in workspace.plan(*words)["command"]) == opens


def test_claude_keeps_the_persons_settings_and_prompt_and_their_secrets_off_the_command(workspace):
    theirs = {"env": {"KEY": "s3cret"}, "hooks": {"Stop": documents.hook_group("say done")}}
    save(workspace.project / "mine.json", "\ufeff" + json.dumps(theirs))
    plan = workspace.plan("--", "--settings=mine.json", "--append-system-prompt", "Be kind.", "Go")
    [path], [appended] = values(plan, "--settings"), values(plan, "--append-system-prompt")
    settings = json.loads(plan["files"][path])
    assert settings["env"] == theirs["env"]
    assert settings["hooks"]["Stop"][0] == theirs["hooks"]["Stop"][0]
    assert settings["hooks"]["Stop"][1]["hooks"][1]["asyncRewake"]
    assert appended.startswith("Be kind.\n\n# morse")
    assert "s3cret" not in str(plan["command"])
    assert float(plan["env"]["MORSE_WAIT_MAX"]) < 120


def test_codex_trusts_only_morses_hooks_and_keeps_the_persons(workspace):
    theirs = 'hooks.Stop=[{hooks=[{type="command",command="say done"}]}]'
    plan = workspace.plan(
        "--harness", "codex", "--description", 'a "b"\n😀', "--", "-c", theirs, "-cx=1"
    )
    config = tomllib.loads("\n".join(values(plan, "-c")))
    assert config["hooks"]["Stop"][0]["hooks"][0]["command"] == "say done"
    assert [key for key in config["hooks"]["state"] if key.startswith("Stop")] == ["Stop:1"]
    assert config["mcp_servers"]["morse"]["env"]["MORSE_DESCRIPTION"] == 'a "b"\n😀'
    assert config["x"] == 1


def test_codex_without_hooks_is_taught_to_park_after_the_persons_own_instructions(workspace):
    save(workspace.home / ".codex/config.toml", 'developer_instructions = "Be kind."')
    plan = workspace.plan("--harness", "codex", "--", "--disable", "hooks")
    config = tomllib.loads("\n".join(values(plan, "-c")))
    assert config["developer_instructions"].startswith("Be kind.")
    assert PARKS in config["developer_instructions"]


def test_gemini_gets_a_home_that_overlays_the_persons_and_leaves_it_alone(workspace):
    text = '// mine\n{"mcpServers": {"other": {"command": "x"}}}'
    settings = save(workspace.home / ".gemini/settings.json", text)
    login = save(workspace.home / ".gemini/accounts.json", "{}")
    save(workspace.home / ".gemini/GEMINI.md", "Be kind.")
    for _ in range(2):
        seen = json.loads(workspace.run("join", "backend", "--harness", "gemini").stdout)
    overlay = workspace.home / seen["env"]["GEMINI_CLI_HOME"] / ".gemini"
    assert set(documents.read(overlay / "settings.json")["mcpServers"]) == {"other", "morse"}
    assert (overlay / "GEMINI.md").read_text().startswith("Be kind.\n\n# morse")
    assert (overlay / "accounts.json").resolve() == login
    assert (overlay / "settings.json").stat().st_mode & 0o777 == 0o600
    assert settings.read_text() == text


def test_opencode_keeps_the_persons_inline_configuration(workspace):
    theirs = json.dumps({"plugin": ["mine"], "permission": "ask"})
    plan = workspace.plan("--harness", "opencode", OPENCODE_CONFIG_CONTENT=theirs)
    config = json.loads(plan["env"]["OPENCODE_CONFIG_CONTENT"])
    assert (config["plugin"][0], len(config["plugin"])) == ("mine", 2)
    assert config["permission"] == {"*": "ask", "morse_*": "allow"}


def test_the_cli_transport_joins_the_agent_and_gives_it_a_working_morse(workspace):
    seen = json.loads(
        workspace.run("join", "backend", "--transport", "cli", "--role", "API").stdout
    )
    assert "--mcp-config" not in seen["arguments"]
    assert "morse_" not in seen["arguments"][seen["arguments"].index("--append-system-prompt") + 1]
    roster = subprocess.check_output("morse roster --json", shell=True, env=seen["env"])
    assert [(a["name"], a["role"]) for a in json.loads(roster)["agents"]] == [("backend", "API")]
    assert not any("reset" in word for word in seen["arguments"] if word.startswith("Bash("))


def test_an_agent_that_starts_another_does_not_pass_on_who_it_is(workspace):
    first = workspace.run(
        "join", "lead", "--harness", "opencode", "--role", "boss", "--room", "far"
    )
    outer = json.loads(first.stdout)["env"]
    inner = json.loads(workspace.run("join", "backend", "--harness", "opencode", **outer).stdout)[
        "env"
    ]
    assert [inner.get(f"MORSE_{v}") for v in ("AGENT", "ROOM", "ROLE")] == ["backend", "far", None]
    assert outer["MORSE_LAUNCH"] not in inner["OPENCODE_CONFIG_CONTENT"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("backend --harness codex", "npm install -g @openai/codex"),
        ("backend --harness vim", ", ".join(NAMES)),
        ("../up", "not a valid name"),
        ("operator", "person's name"),
        ("backend -- --settings nowhere.json", "Cannot read nowhere.json"),
        ("backend -- --settings", "--settings needs a value"),
    ],
)
def test_what_cannot_work_is_refused_before_launch(workspace, words, cause):
    (workspace.bin / "codex").unlink()
    done = workspace.run("join", *shlex.split(words))
    assert (done.returncode, done.stdout) == (3, "")
    assert cause in done.stderr


def test_a_name_in_use_is_refused_before_launch(workspace):
    async def join_twice():
        async with Mailbox(environ=workspace.settings.environ) as mailbox:
            await mailbox.join("backend")
            return workspace.run("join", "Backend"), workspace.run("join", "backend", "--dry-run")

    for done in asyncio.run(join_twice()):
        assert (done.returncode, done.stdout) == (3, "")
        assert "held by a live process" in done.stderr


@pytest.mark.parametrize("transport", ["cli", "mcp"])
def test_a_running_harness_keeps_its_name_though_no_server_holds_it(workspace, transport):
    first = workspace.start("join", "backend", "--transport", transport, STAND_IN_STAYS="1")
    assert json.loads(first.stdout.readline())["pid"] == first.pid
    second = workspace.run("join", "BACKEND", "--harness", "codex")
    assert (second.returncode, f"pid {first.pid}" in second.stderr) == (3, True)
    first.communicate()
    assert workspace.run("join", "backend").returncode == 7


def test_of_several_joins_at_once_under_one_name_one_launches(workspace):
    words = ("join", "backend", "--harness", "codex", "--transport", "cli")
    joins = [workspace.start(*words, STAND_IN_STAYS="1") for _ in range(3)]
    assert sum(bool(join.stdout.readline()) for join in joins) == 1


@pytest.mark.parametrize("words", [[], ["--park"]])
def test_the_prompt_and_the_servers_instructions_fit_the_budget(workspace, words):
    printed = workspace.out("prompt", "backend", *words)
    assert printed.strip() == taught(workspace.plan(*words))
    assert len((printed + INSTRUCTIONS).encode()) <= 2400
