"""A launch under the settings that people and their organizations really have."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from morse_core.errors import InputError
from morse_core.harnesses import prompt
from morse_core.harnesses.launching.launch import check_platform
from tests.harnesses.test_join import PARKS, taught, values
from tests.harnesses.workspace import save


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("managed/managed-settings.json", {"allowManagedHooksOnly": True}),
        ("managed/managed-settings.d/10-hooks.json", {"disableAllHooks": True}),
        ("home/.claude/remote-settings.json", {"strictPluginOnlyCustomization": ["hooks"]}),
    ],
)
def test_claude_parks_where_managed_settings_forbid_the_hooks(workspace, file, settings):
    save(workspace.home.parent / file, json.dumps(settings))
    plan = workspace.plan("--", "--settings", '{"disableAllHooks": false}')
    assert PARKS in taught(plan)
    assert prompt.OPENING in plan["command"]


@pytest.mark.parametrize(
    ("harness", "variable"), [("claude", "CLAUDE_CODE_SIMPLE"), ("opencode", "OPENCODE_PURE")]
)
def test_a_variable_that_turns_hooks_off_means_parking(workspace, harness, variable):
    assert PARKS in taught(workspace.plan("--harness", harness, **{variable: "1"}))


def test_claude_is_told_which_variables_the_server_needs(workspace):
    plan = workspace.plan("--role", "API")
    named = json.loads(values(plan, "--mcp-config")[0])["mcpServers"]["morse"]["env"]
    assert {name for name in plan["env"] if name.startswith("MORSE_")} <= set(named)
    theirs = {"mcpServers": {"morse": {"env": {"MORSE_ROOM": "far"}}}}
    path = save(workspace.project / ".mcp.json", json.dumps(theirs))
    workspace.out("init")
    named = json.loads(path.read_text())["mcpServers"]["morse"]["env"]
    assert (named["MORSE_AGENT"], named["MORSE_ROOM"]) == ("${MORSE_AGENT:-}", "far")


def test_claudes_bash_sandbox_may_write_the_store(workspace):
    theirs = json.dumps({"sandbox": {"filesystem": {"allowWrite": ["/data"]}}})
    plan = workspace.plan("--transport", "cli", "--", "--settings", theirs)
    allowed = ["/data", str(workspace.settings.home)]
    sandbox = json.loads(values(plan, "--settings")[0])["sandbox"]
    assert sandbox == {"filesystem": {"allowWrite": allowed}}


@pytest.mark.parametrize(
    ("words", "setting", "variables", "status"),
    [
        (["-s"], False, {}, 3),
        ([], "docker", {}, 3),
        ([], False, {"GEMINI_SANDBOX": "podman"}, 3),
        (["--sandbox=false"], True, {}, 0),
        (["-s"], {"enabled": True}, {"GEMINI_SANDBOX": "false"}, 0),
    ],
)
def test_geminis_sandbox_is_refused_with_a_remedy(workspace, words, setting, variables, status):
    save(workspace.project / ".gemini/settings.json", json.dumps({"tools": {"sandbox": setting}}))
    done = workspace.run("join", "web", "--harness=gemini", "--dry-run", "--", *words, **variables)
    assert (done.returncode, "GEMINI_SANDBOX=false" in done.stderr) == (status, status == 3)


def test_geminis_memory_has_what_the_real_home_would_import_and_no_more(workspace):
    folder = workspace.home / ".gemini"
    (folder / ".git").mkdir(parents=True)  # imports may reach as far as the repository does
    left = "`@./rules.md` me@rules.md @./missing.md @../secret.md"
    save(folder / "GEMINI.md", f"@./rules.md\r\n{left}")
    save(folder / "rules.md", "\ufeffUse tabs. @more/style.md")
    save(folder / "more/style.md", "Be brief. @../rules.md")
    save(workspace.home / "secret.md", "s3cret")
    files = workspace.plan("--harness", "gemini")["files"]
    [memory] = (text for path, text in files.items() if path.endswith("GEMINI.md"))
    assert memory.startswith(f"Use tabs. Be brief. @../rules.md\r\n{left}\n\n# morse")


def test_what_gemini_was_granted_can_be_revoked_in_the_real_home(workspace):
    real = workspace.home / ".gemini"
    save(real / "state.json", "old")
    env = json.loads(workspace.run("join", "backend", "--harness", "gemini").stdout)["env"]
    assert env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] == str(real / "trustedFolders.json")
    overlay = Path(env["GEMINI_CLI_HOME"], ".gemini")
    save(overlay / "trusted_hooks.json", "granted")
    assert (real / "trusted_hooks.json").read_text() == "granted"
    save(overlay / "draft", "stale").replace(overlay / "state.json")
    save(overlay / "tmp/chat.json", "the agent's")
    save(real / "tmp/other.json", "the person's")
    save(real / "state.json", "new")
    workspace.run("join", "backend", "--harness", "gemini")
    assert (overlay / "state.json").read_text() == "new"
    assert (overlay / "tmp/chat.json").exists()


def test_opencodes_options_are_not_taken_for_a_subcommand(workspace):
    words = ("--hostname", "::1", "--mdns-domain", "a", "--replay-limit", "9", "--cors", "b", "c")
    assert prompt.OPENING in workspace.plan("--harness", "opencode", "--", *words)["command"]


def test_codex_gives_its_last_hooks_time_to_run(workspace):
    hooks = tomllib.loads("\n".join(values(workspace.plan("--harness", "codex"), "-c")))["hooks"]
    assert [hooks[e][0]["hooks"][0]["timeout"] for e in ("SessionEnd", "Interrupt")] == [3, 3]


@pytest.mark.parametrize(
    ("comment", "wired"), [("", "opencode.jsonc"), ("// mine\n", ".opencode/opencode.json")]
)
def test_init_writes_no_rival_to_an_opencode_jsonc(workspace, comment, wired):
    text = comment + '{\n  "model": "a/b"\n}\n'
    theirs = save(workspace.project / "opencode.jsonc", text)
    workspace.out("init", "--harness", "opencode")
    assert "morse" in json.loads((workspace.project / wired).read_text())["mcp"]
    assert not (workspace.project / "opencode.json").exists()
    workspace.out("init", "--harness", "opencode", "--remove")
    assert theirs.read_text() == text
    assert not (workspace.project / ".opencode").exists()


def test_windows_is_pointed_to_wsl(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        with pytest.raises(InputError, match="WSL"):
            check_platform()
