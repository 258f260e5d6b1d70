"""The README's path, from two joins to an export, with the dashboard in a real terminal."""

from morse_tui.cli import MORSE
from tests.real_harnesses.testbed import until


def test_the_person_answers_from_the_dashboard_then_finds_and_exports_it(testbed):
    backend, reviewer = testbed.agent("backend", "claude"), testbed.agent("reviewer", "codex")
    person = testbed.agent("person", "claude")  # only its terminal is used
    person.start(*MORSE)

    def sees(words):
        until(lambda: words in person.screen(), words)

    sees("morse join")
    reviewer.join()
    reviewer.becomes("parked")
    backend.model.will_call("morse_ask", to="operator", body="May guests check out?")
    backend.join("--", "Build the checkout")

    sees("asks: May guests check out?")
    person.press("n")
    person.press("r")
    sees("new line")
    person.type("Yes, allow guest checkout")
    backend.model.hears("Yes, allow guest checkout")
    sees("replied")

    person.press("c")
    sees("new line")
    person.type("@reviewer please review it")
    reviewer.model.hears("please review it")

    found = testbed.morse("search", "allowed", "guests")
    assert "Yes, allow guest checkout" in found
    exported = testbed.morse(
        "export", "--thread", found.split("thread ")[1].split()[0], "-o", "why.md"
    )
    assert "2 messages" in exported
    assert "May guests check out?" in (testbed.project / "why.md").read_text()
