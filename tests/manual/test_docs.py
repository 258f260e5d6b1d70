"""The manual is complete, and its examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import morse_core
from morse_core.mcp_server.schemas import TOOLS
from tests.released import surface

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
EVERYWHERE = {"--as", "--json", "--toon"}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def cells(page, first):
    """The cells of the one table row that starts with this code."""
    (row,) = re.findall(rf"^\| `{first}(?:`| [A-Z\[]).*", text(page), re.MULTILINE)
    return row.split("|")[1:]


def test_every_tool_is_listed_with_its_arguments():
    for name, tool in TOOLS.items():
        listed = re.findall(r"`(.+?)`", cells("tools.md", name)[1])
        assert listed == [*tool.required, *(f"{argument}?" for argument in tool.optional)]


def test_every_command_is_listed_with_its_options():
    (_, root), *commands = surface.commands()
    assert all(option.opts[0] in text("commands.md") for option in root.params)
    for path, command in commands:
        flags = {flag for one in command.params for flag in one.opts if flag.startswith("-")}
        listed = set(re.findall(r"`(.+?)`", cells("commands.md", path)[1]))
        assert listed - EVERYWHERE == flags - EVERYWHERE, path


def test_every_setting_is_listed():
    read = set(re.findall(r"MORSE_[A-Z_]+", (ROOT / "morse_core/config/settings.py").read_text()))
    set_by_join = {"MORSE_HARNESS", "MORSE_IDLE"}
    assert {name for name in read - set_by_join if f"`{name}`" not in text("commands.md")} == set()


def test_the_whole_python_api_is_listed():
    page = text("python.md")
    for name in morse_core.__all__:
        for word in (name, *surface.members(getattr(morse_core, name))):
            assert re.search(rf"`(await )?{word}[`(]", page), f"{name}.{word}"


@pytest.mark.parametrize(
    ("code", "printed"),
    re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text("python.md"), re.DOTALL),
    ids=["asking", "handover"],
)
def test_a_python_example_prints_what_it_says(room, code, printed):
    done = subprocess.run(
        [sys.executable, "-c", code], env=room.env, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (printed, "")


def test_the_shell_session_prints_what_it_says(room):
    (session,) = re.findall(r"```console\n(.*?)```", text("commands.md"), re.DOTALL)
    steps = re.findall(r"^\$ morse (.*)\n([^$]*)", session, re.MULTILINE)
    assert steps
    for words, printed in steps:
        assert room.run(*shlex.split(words), fresh=True).stdout == printed


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
    assert PAGES[page].parent.name != "docs" or f"docs/{page}" in text("README.md")
