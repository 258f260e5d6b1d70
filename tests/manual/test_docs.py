"""The manual is complete, and its examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import docgen
import morse_core
from morse_core.mcp_server.schemas import TOOLS
from tests.released import surface

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["commands.md", "tools.md"])
def test_a_generated_page_is_up_to_date(name):
    page = f"docs/reference/{name}"
    assert text(page) == docgen.pages()[PAGES[page]], "Run `make docs`."


def test_every_command_is_listed_with_its_options():
    common, *sections = text("docs/reference/commands.md").split("\n### ")
    by_path = {"morse": common} | {"morse " + one.partition("\n")[0]: one for one in sections}
    for path, command in surface.commands():
        flags = {flag for one in command.params for flag in one.opts if flag.startswith("-")}
        assert flags <= set(re.findall(r"--?[a-z-]+", by_path[path])), path


def test_every_tool_is_listed_with_its_arguments_and_its_result():
    sections = text("docs/reference/tools.md").split("\n## ")
    listed = {one.partition("\n")[0]: re.findall(r"^\| `(\w+)`", one, re.M) for one in sections}
    for name, tool in TOOLS.items():
        assert listed[name][: len(tool.parameters)] == [*tool.parameters]
        assert f"\n| `{name}` |" in text("docs/reference/tool-results.md")


def test_every_setting_is_listed():
    read = set(re.findall(r"MORSE_[A-Z_]+", (ROOT / "morse_core/config/settings.py").read_text()))
    set_by_join = {"MORSE_HARNESS", "MORSE_IDLE"}
    page = text("docs/reference/settings.md")
    assert {name for name in read - set_by_join if f"`{name}`" not in page} == set()


def test_the_whole_python_api_is_listed():
    page = text("docs/reference/python.md")
    for name in morse_core.__all__:
        for word in (name, *surface.members(getattr(morse_core, name))):
            assert re.search(rf"`(await )?{word}[`(]", page), f"{name}.{word}"


@pytest.mark.parametrize(
    ("code", "printed"),
    re.findall(
        r"```python\n(.*?)```\n\n```text\n(.*?)```", text("docs/reference/python.md"), re.DOTALL
    ),
    ids=["asking", "handover"],
)
def test_a_python_example_prints_what_it_says(room, code, printed):
    done = subprocess.run(
        [sys.executable, "-c", code], env=room.env, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (printed, "")


def test_the_shell_session_prints_what_it_says(room):
    (session,) = re.findall(r"```console\n(.*?)```", text("docs/reference/scripting.md"), re.DOTALL)
    steps = re.findall(r"^\$ morse (.*)\n([^$]*)", session, re.MULTILINE)
    assert steps
    for words, printed in steps:
        assert room.run(*shlex.split(words), fresh=True).stdout == printed


def links(page):
    """Yields the path and the anchor of each link that stays in the repository."""
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        yield (PAGES[page].parent / file).resolve() if file else PAGES[page], anchor


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_every_page_can_be_reached_from_the_readme():
    unreached = {path: page for page, path in PAGES.items() if page != "README.md"}
    to_read = ["README.md"]
    while to_read:
        for target, _ in links(to_read.pop()):
            if target in unreached:
                to_read.append(unreached.pop(target))
    assert sorted(unreached.values()) == []
