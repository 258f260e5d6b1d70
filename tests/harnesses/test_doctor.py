import json

from tests.harnesses.desk import save


def by_check(printed):
    return {found["check"]: found for found in reversed(json.loads(printed)["checks"])}


def test_doctor_tries_a_real_wake_and_leaves_the_real_store_alone(desk):
    (desk.bin / "gemini").unlink()
    desk.out("init")
    found = by_check(desk.out("doctor", "--json", MORSE_AGENT="backend"))
    fine = ("store", "round trip", "claude", "claude wiring", "hooks")
    assert {found[check]["level"] for check in fine} == {"ok"}
    assert "npm install -g @google/gemini-cli" in found["gemini"]["detail"]
    assert "morse init --harness codex" in found["codex wiring"]["detail"]
    assert list(desk.home.iterdir()) == []


def test_doctor_names_each_trouble_with_its_remedy(desk):
    save(desk.settings.store, "not a database " * 100)
    desk.out("init")
    (desk.project / ".mcp.json").unlink()
    desk.hook("claude", "Stop")
    done = desk.run("doctor", "--json", STAND_IN_VERSION="0.0.1")
    found = by_check(done.stdout)
    assert (done.returncode, found["store"]["level"]) == (3, "problem")
    assert "Move it aside" in found["store"]["detail"]
    assert "Upgrade it" in found["claude"]["detail"]
    assert "Run `morse init --harness claude` again" in found["claude wiring"]["detail"]
    assert "`morse hook claude` failed 1 time" in found["hooks"]["detail"]
