import json
import sys
from types import SimpleNamespace

import psutil
import pytest

from morse_core.system import disks
from tests.harnesses.workspace import save


def by_check(printed):
    return {found["check"]: found for found in reversed(json.loads(printed)["checks"])}


def test_doctor_tries_a_real_wake_and_leaves_the_real_store_alone(workspace):
    (workspace.bin / "gemini").unlink()
    workspace.out("init")
    found = by_check(workspace.out("doctor", "--json", MORSE_AGENT="backend"))
    fine = ("store", "round trip", "claude", "claude wiring", "hooks")
    assert {found[check]["level"] for check in fine} == {"ok"}
    assert "npm install -g @google/gemini-cli" in found["gemini"]["detail"]
    assert "morse init --harness codex" in found["codex wiring"]["detail"]
    assert list(workspace.home.iterdir()) == []


def test_doctor_names_each_problem_with_its_remedy(workspace):
    save(workspace.settings.store, "not a database " * 100)
    workspace.out("init")
    (workspace.project / ".mcp.json").unlink()
    workspace.hook("claude", "Stop")
    done = workspace.run("doctor", "--json", STAND_IN_VERSION="0.0.1")
    found = by_check(done.stdout)
    assert (done.returncode, found["store"]["level"]) == (3, "problem")
    assert "Move it aside" in found["store"]["detail"]
    assert "Upgrade it" in found["claude"]["detail"]
    assert "Run `morse init --harness claude` again" in found["claude wiring"]["detail"]
    assert "`morse hook claude` failed 1 time" in found["hooks"]["detail"]


@pytest.mark.parametrize(
    ("mounts", "kind"),
    [
        ([("home", "nfs4")], "network share (nfs4)"),
        ([("home", "autofs"), ("home", "fuse.sshfs")], "network share (sshfs)"),
        ([("home/me", "fakeowner"), ("home", "ext4")], "Docker Desktop"),
        ([("home", "nfs"), ("home/me", "ext4")], None),
        ([("home/m", "nfs")], None),
    ],
)
def test_the_mount_that_really_holds_the_store_is_judged(tmp_path, monkeypatch, mounts, kind):
    table = [SimpleNamespace(mountpoint=str(tmp_path.resolve() / at), fstype=t) for at, t in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: table)
    (tmp_path / "link").symlink_to(tmp_path / "home/me")
    said = disks.warning(tmp_path / "link/mailbox.db")
    assert kind in said if kind else said is None


@pytest.mark.parametrize(("words", "code"), [(["doctor"], 0), (["join", "backend"], 7)])
def test_join_and_doctor_warn_of_a_shared_disk(workspace, monkeypatch, words, code):
    script = """import psutil, types; from morse_tui.cli import main
psutil.disk_partitions = lambda all: [types.SimpleNamespace(mountpoint="/", fstype="cifs")]
main()"""
    monkeypatch.setattr(workspace, "command", [sys.executable, "-c", script])
    done = workspace.run(*words)  # 7 is the stand-in's own exit code, so it was started
    assert (done.returncode, "network share (cifs)" in done.stdout + done.stderr) == (code, True)
