import json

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
