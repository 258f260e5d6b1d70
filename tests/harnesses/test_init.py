import json
import tomllib

import pytest

from morse_core import InputError
from morse_core.harnesses import adapters, documents
from morse_core.harnesses.init import installer
from morse_tui.cli import MORSE
from tests.harnesses.workspace import save

SETTINGS = ".claude/settings.json"
THEIRS = {
    "permissions": {"allow": ["Bash(ls)"], "deny": []},
    "hooks": {"Stop": documents.hook_group("say déjà vu")},
}


def init(workspace, name="claude", remove=False):
    changes = installer.plan(
        adapters.find(name), workspace.project, workspace.settings, morse=MORSE, remove=remove
    )
    for change in changes:
        installer.apply(change, workspace.project)
    return changes


@pytest.mark.parametrize(
    "name", [n for n in adapters.NAMES if installer.can_wire(adapters.find(n))]
)
def test_init_is_safe_to_repeat_and_remove_leaves_no_trace(workspace, name):
    assert init(workspace, name)
    assert init(workspace, name) == []
    assert init(workspace, name, remove=True)
    assert [path.name for path in workspace.project.iterdir()] == [".git"]


@pytest.mark.parametrize(("mark", "line_end", "indent"), [("", "\n", 2), ("\ufeff", "\r\n", "\t")])
def test_what_was_there_is_kept_to_the_byte(workspace, mark, line_end, indent):
    written = json.dumps(THEIRS, indent=indent, ensure_ascii=False)
    text = f"{mark}{written}\n".replace("\n", line_end)
    path = save(workspace.project / SETTINGS, text)
    path.chmod(0o600)
    init(workspace)
    merged = documents.read(path)
    assert merged["permissions"]["allow"] == ["Bash(ls)", "mcp__morse"]
    assert merged["hooks"]["Stop"][:-1] == THEIRS["hooks"]["Stop"]
    init(workspace, remove=True)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (text.encode(), 0o600)


def test_codexs_comments_and_servers_are_kept(workspace):
    text = '# ours\nmodel = "x"\n\n[mcp_servers.db] # staging\ncommand = "db"\n'
    path = save(workspace.project / ".codex/config.toml", text)
    init(workspace, "codex")
    assert set(tomllib.loads(path.read_text())["mcp_servers"]) == {"db", "morse"}
    init(workspace, "codex", remove=True)
    assert path.read_text() == text


def test_a_codex_file_whose_other_settings_would_move_is_left_alone(workspace):
    text = 'mcp_servers.db.command = "x"\nmodel = "gpt-5"\n'
    path = save(workspace.project / ".codex/config.toml", text)
    with pytest.raises(InputError, match="dotted keys"):
        init(workspace, "codex")
    assert (init(workspace, "codex", remove=True), path.read_text()) == ([], text)


def test_removing_what_was_never_wired_keeps_a_setting_that_equals_ours(workspace):
    save(workspace.project / ".codex/config.toml", "mcp_optional_startup_grace_ms = 15000\n")
    assert init(workspace, "codex", remove=True) == []


@pytest.mark.parametrize(
    ("name", "file", "theirs", "wired"),
    [
        ("gemini", ".gemini/settings.json", {"allowed": ["db"]}, {"allowed": ["db", "morse"]}),
        ("gemini", ".gemini/settings.json", {"allowed": ["morse"]}, {"allowed": ["morse"]}),
        ("opencode", "opencode.json", "ask", "ask"),
    ],
)
def test_a_policy_of_the_persons_is_fitted_in_with(workspace, name, file, theirs, wired):
    key = {"gemini": "mcp", "opencode": "permission"}[name]
    path = save(workspace.project / file, json.dumps({key: theirs}))
    init(workspace, name)
    assert documents.read(path)[key] == wired
    init(workspace, name, remove=True)
    assert documents.read(path) == {key: theirs}


def test_half_a_surrogate_pair_stays_an_escape(workspace):
    path = save(workspace.project / ".mcp.json", '{"x": "\\ud83d"}')
    init(workspace)
    assert documents.read(path)["x"] == "\ud83d"


def test_another_installations_wiring_is_replaced_and_not_doubled(workspace):
    init(workspace)
    save(workspace.bin / "morse", "#!/bin/sh\n").chmod(0o755)
    init(workspace)
    hooks = documents.read(workspace.project / SETTINGS)["hooks"]
    assert hooks["Stop"] == documents.hook_group("morse hook claude --project")
    assert documents.read(workspace.project / ".mcp.json")["mcpServers"]["morse"]["args"] == ["mcp"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"hooks": ', "not valid JSON"),
        ("[]", "JSON object"),
        ('{"hooks": 3}', "'hooks' is not a table"),
        ("// why\n{}", "comments"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_merged_stops_init_before_any_change(workspace, content, cause):
    save(workspace.project / SETTINGS, content)
    with pytest.raises(InputError, match=cause):
        init(workspace)
    assert not (workspace.project / ".mcp.json").exists()


def test_the_global_configuration_is_never_edited(workspace):
    (workspace.home / ".claude").mkdir()
    (workspace.project / ".claude").symlink_to(workspace.home / ".claude")
    with pytest.raises(InputError, match="leaves the project"):
        init(workspace)
    with pytest.raises(InputError, match="home folder"):
        installer.plan(adapters.find("claude"), workspace.home, workspace.settings, morse=MORSE)


def test_the_command_shows_the_change(workspace):
    assert '+    "morse": {' in workspace.out("init", "--dry-run")
    assert not (workspace.project / ".mcp.json").exists()
    assert "MORSE_AGENT=NAME claude" in workspace.out("init")
    assert "already wired" in workspace.out("init")
    assert '-    "morse": {' in workspace.out("init", "--remove")
