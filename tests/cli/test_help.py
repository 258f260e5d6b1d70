"""The help leads with the daily commands, and the rest are one step away."""

import re
import shlex

import pytest

from morse_tui.cli import app, catalog, run
from tests.cli.test_commands import on_a_terminal
from tests.released.surface import commands


def listed(page):
    return re.findall(r"^  ([a-z]+)  ", page, re.MULTILINE)


def test_the_help_fits_one_screen_and_leads_with_up(room):
    code, drawn = on_a_terminal(room, "--help", COLUMNS="80")
    plain = room.run("--help").stdout
    assert (code, re.sub(r"\x1b\[[0-9;]*m", "", drawn).splitlines()) == (0, plain.splitlines())
    assert len(plain.splitlines()) <= 45
    assert (listed(plain)[0], len(listed(plain))) == ("up", 12)
    assert re.search("morse help +List all", plain)


def test_morse_help_gives_every_command_one_line(room):
    page = room.run("help").stdout
    assert listed(page) == [*catalog.COMMANDS]
    assert not re.search("^   ", page, re.MULTILINE)
    assert max(map(len, page.splitlines())) <= 80


@pytest.mark.parametrize("words", [["send"], ["task", "add"], ["help"]])
def test_morse_help_explains_one_command(capsys, words):
    assert run(["help", *words]) == 0
    explained = capsys.readouterr().out
    assert run([*words, "--help"]) == 0
    assert explained == capsys.readouterr().out
    assert f"morse {' '.join(words)} [OPTIONS]" in explained


def test_a_command_that_the_help_leaves_out_is_completed_and_suggested(room):
    completing = {"_MORSE_COMPLETE": "complete_bash", "COMP_WORDS": "morse ", "COMP_CWORD": "1"}
    assert sorted(room.run(**completing).stdout.split()) == sorted(catalog.COMMANDS)
    for words in (["bakup"], ["bakup", "--help"], ["help", "bakup"]):
        assert re.search("Did you mean 'backup'.*See `morse help`", room.error(*words))


def test_every_argument_and_option_is_explained():
    assert [(path, p.name) for path, one in commands() for p in one.params if not p.help] == []


def test_every_example_in_the_help_parses():
    helps = "\n".join(command.help for _, command in commands())
    examples = re.findall(r"^\$ morse (.*)", helps, re.MULTILINE)
    assert examples
    for example in examples:
        command, words = app.group_of(), shlex.split(example)
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        assert command.make_context("morse", words).args == [], example
