"""The commands that the README and the guides show exist, with the options that they show."""

import re
import shlex
from pathlib import Path

import pytest

from tests.released import surface

ROOT = Path(__file__).resolve().parents[2]
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^ *(?:\$ )?morse (.+)|`morse ([^`]+)`", re.MULTILINE)


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_each_example_is_a_command_with_its_own_options(page):
    _, *commands = surface.commands()
    options = {path: {flag for one in c.params for flag in one.opts} for path, c in commands}
    examples = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    assert examples
    for line in map("".join, examples):
        words = ["morse", *shlex.split(line, comments=True)]
        path = " ".join(words[:3])
        path = path if path in options else " ".join(words[:2])
        assert path in options, line
        assert {word for word in words if word.startswith("--")} <= options[path], line
