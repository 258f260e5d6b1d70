import json
import tomllib

import pytest

from morse_core import InputError
from morse_core.harnesses import documents, harness, wiring
from tests.harnesses.desk import save

SETTINGS = ".claude/settings.json"
THEIRS = {
    "permissions": {"allow": ["Bash(ls)"], "deny": []},
    "hooks": {"Stop": documents.hook_group("say déjà vu")},
}


def init(desk, name="claude", remove=False):
    changes = wiring.plan(harness.find(name), desk.project, desk.settings, remove=remove)
    for change in changes:
        wiring.apply(change, desk.project)
    return changes


@pytest.mark.parametrize("name", harness.NAMES)
def test_init_is_safe_to_repeat_and_remove_leaves_no_trace(desk, name):
    assert init(desk, name)
    assert init(desk, name) == []
    assert init(desk, name, remove=True)
    assert [path.name for path in desk.project.iterdir()] == [".git"]


@pytest.mark.parametrize(("mark", "line_end", "indent"), [("", "\n", 2), ("\ufeff", "\r\n", "\t")])
def test_what_was_there_is_kept_to_the_byte(desk, mark, line_end, indent):
    written = json.dumps(THEIRS, indent=indent, ensure_ascii=False)
    text = f"{mark}{written}\n".replace("\n", line_end)
    path = save(desk.project / SETTINGS, text)
    path.chmod(0o600)
    init(desk)
    merged = documents.read(path)
    assert merged["permissions"]["allow"] == ["Bash(ls)", "mcp__morse"]
    assert merged["hooks"]["Stop"][:-1] == THEIRS["hooks"]["Stop"]
    init(desk, remove=True)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (text.encode(), 0o600)


def test_codexs_comments_and_servers_are_kept(desk):
    text = '# ours\nmodel = "x"\n\n[mcp_servers.db] # staging\ncommand = "db"\n'
    path = save(desk.project / ".codex/config.toml", text)
    init(desk, "codex")
    assert set(tomllib.loads(path.read_text())["mcp_servers"]) == {"db", "morse"}
    init(desk, "codex", remove=True)
    assert path.read_text() == text


def test_a_codex_file_whose_other_settings_would_move_is_left_alone(desk):
    text = 'mcp_servers.db.command = "x"\nmodel = "gpt-5"\n'
    path = save(desk.project / ".codex/config.toml", text)
    with pytest.raises(InputError, match="dotted keys"):
        init(desk, "codex")
    assert (init(desk, "codex", remove=True), path.read_text()) == ([], text)


def test_removing_what_was_never_wired_keeps_a_setting_that_equals_ours(desk):
    save(desk.project / ".codex/config.toml", "mcp_optional_startup_grace_ms = 15000\n")
    assert init(desk, "codex", remove=True) == []


@pytest.mark.parametrize(
    ("name", "file", "theirs", "wired"),
    [
        ("gemini", ".gemini/settings.json", {"allowed": ["db"]}, {"allowed": ["db", "morse"]}),
        ("gemini", ".gemini/settings.json", {"allowed": ["morse"]}, {"allowed": ["morse"]}),
        ("opencode", "opencode.json", "ask", "ask"),
    ],
)
def test_a_policy_of_the_persons_is_fitted_in_with(desk, name, file, theirs, wired):
    key = {"gemini": "mcp", "opencode": "permission"}[name]
    path = save(desk.project / file, json.dumps({key: theirs}))
    init(desk, name)
    assert documents.read(path)[key] == wired
    init(desk, name, remove=True)
    assert documents.read(path) == {key: theirs}


def test_half_a_surrogate_pair_stays_an_escape(desk):
    path = save(desk.project / ".mcp.json", '{"x": "\\ud83d"}')
    init(desk)
    assert documents.read(path)["x"] == "\ud83d"


def test_another_installations_wiring_is_replaced_and_not_doubled(desk):
    init(desk)
    save(desk.bin / "morse", "#!/bin/sh\n").chmod(0o755)
    init(desk)
    hooks = documents.read(desk.project / SETTINGS)["hooks"]
    assert hooks["Stop"] == documents.hook_group("morse hook claude --project")
    assert documents.read(desk.project / ".mcp.json")["mcpServers"]["morse"]["args"] == ["mcp"]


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
def test_a_file_that_cannot_be_merged_stops_init_before_any_change(desk, content, cause):
    save(desk.project / SETTINGS, content)
    with pytest.raises(InputError, match=cause):
        init(desk)
    assert not (desk.project / ".mcp.json").exists()


def test_the_global_configuration_is_never_edited(desk):
    (desk.home / ".claude").mkdir()
    (desk.project / ".claude").symlink_to(desk.home / ".claude")
    with pytest.raises(InputError, match="leaves the project"):
        init(desk)
    with pytest.raises(InputError, match="home folder"):
        wiring.plan(harness.find("claude"), desk.home, desk.settings)


def test_the_command_shows_the_change(desk):
    assert '+    "morse": {' in desk.out("init", "--dry-run")
    assert not (desk.project / ".mcp.json").exists()
    assert "MORSE_AGENT=NAME claude" in desk.out("init")
    assert "already wired" in desk.out("init")
    assert '-    "morse": {' in desk.out("init", "--remove")
