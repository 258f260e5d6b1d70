import re
import shutil
from pathlib import Path

import pytest

from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.fleet import file, template
from morse_core.fleet.file import Entry
from morse_core.git import checkouts, worktrees
from morse_core.git.repository import Repository
from morse_core.work import commands, preparing
from tests.harnesses.workspace import save

CLEAN = '[agents.api]\nharness = "codex"\nprompt = """a\nb"""\n[agents.web]\ncount = 2\n'


def parse(text):
    return file.parse(text, Path("shop"), Settings({}))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("agents", "Agents").replace('harness = "codex', 'Harness = "Codex'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    assert parse(text).entries == [
        Entry("api", "api", harness="codex", prompt="a\nb"),
        Entry("web1", "web", role="web"),
        Entry("web2", "web", role="web"),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[agents.a]\nworktre = true", "no key 'worktre'. Did you mean 'worktree'?"),
        ("[agent.a]", "Did you mean 'agents'?"),
        ("[[agents]]", "agents must be a table"),
        ("[agents]\na = 1", "must be a table"),
        ("[agents.a]\ncount = true", "count must be a whole number"),
        ("[agents.a]\ncount = 1000", "from 0 to 100"),
        ("[agents.a]\nargs = '--model x'", "args must be a list"),
        ("[agents.a]\nargs = [1]", "Each of args"),
        ('[agents.a]\nprompt = "\\u0000"', "NUL"),
        ("[agents.a]\nharness = 'vim'", "not a harness"),
        ("[agents.a]\ncount = 2\n[agents.A1]", "already an agent 'A1'"),
        ("[agents.'../a']", "not a valid name"),
        ("[agents.operator]", "the person's name"),
        ("[agents.a]\nprompt = hello", "line 2"),
        ("[agents.a]\r\nrole = \u201cqa\u201d\r\n", "| role = \u201cqa\u201d\nIt has curly quotes"),
        ("\ufeff[agents.a]\nworktree = True", "| worktree = True\nWrite true and false in lower"),
        ("[agents.a]\ncount\u00a0= 2", "| count\u00a0= 2\nIt has a no-break"),
        ("```toml\n[agents.a]\n```", "| ```toml\nThat is a Markdown fence"),
        ("[agents.a]\nargs = [\n", "| args = [\nFix it"),
        ("[agents.a]\nrole = \x1b[2J", "| role = \\u001b[2J"),
        ("[agents.a]\nsetup = 'make'", "Move it to the top"),
        ("check = ['make']", "check must be text in quotes"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(InputError, match=re.escape(said)):
        parse(text)


def test_only_an_option_joined_to_its_value_gets_a_warning():
    fine = "'--model', 'a b', '--say=a b', '- a list'"
    (warning,) = parse(f"[agents.a]\ncount = 2\nargs = ['--model small', {fine}]").warnings
    assert warning.endswith('write "--model", "small".')


def test_the_first_file_uses_the_roles_and_a_harness_that_is_installed(project, monkeypatch):
    monkeypatch.chdir(project.project)
    monkeypatch.setenv("HOME", str(project.home))
    (project.bin / "claude").unlink()
    save(project.project / ".morse/roles/backend.md", "---\nharness: gemini\n---\n")
    entries = parse(template.text(project.settings)).entries
    assert [(entry.name, entry.harness) for entry in entries] == [
        *(("lead", "codex"), ("backend", None), ("builder", "codex"))
    ]


def test_the_first_file_gives_each_peer_a_worktree_if_there_is_a_commit(project, monkeypatch):
    monkeypatch.chdir(project.project)
    monkeypatch.setenv("HOME", str(project.home))
    assert [one.worktree for one in parse(template.text(project.settings)).entries] == [0, 1, 1]
    project.git("switch", "--quiet", "--orphan", "empty")
    assert [one.worktree for one in parse(template.text(project.settings)).entries] == [0, 0, 0]


@pytest.mark.parametrize("start", ["setup", "\ufeffSetup"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_up_and_land_read_the_same_commands_however_they_were_saved(tmp_path, start, newline):
    text = f'{start} = """\nnpm ci\nmake\n"""\ncheck = " "\n'.replace("\n", newline)
    save(tmp_path / file.PATH, text)
    assert file.read(tmp_path, Settings({})).commands == ("npm ci\nmake", None)
    assert commands.read(tmp_path) == ("npm ci\nmake", None)


def test_a_worktree_is_never_overwritten(project, monkeypatch):
    def ensure(name="api"):
        tree, remade = checkouts.ensure(
            Repository.at(project.project, project.settings.environ), name
        )
        return remade or preparing.catch_up(tree, has_task=False)

    tree = worktrees.path_of(project.project, "api")
    assert ensure() is None
    save(tree / "work.txt", "committed")
    project.git("add", ".", folder=tree)
    project.git("commit", "-m", "Work", folder=tree)
    shutil.rmtree(tree)
    assert "made again" in ensure()
    assert (tree / "work.txt").read_text() == "committed"

    project.git("switch", "--quiet", "-c", "spike", folder=tree)
    save(tree / "work.txt", "dirty")
    assert "is on spike" in ensure()
    assert (tree / "work.txt").read_text() == "dirty"
    with monkeypatch.context() as inside:
        inside.chdir(tree)
        assert file.find_root() == project.project

    shutil.rmtree(tree)
    with pytest.raises(InputError, match="is missing"):
        ensure()
    notes = save(worktrees.path_of(project.project, "web") / "notes.txt", "mine")
    with pytest.raises(InputError, match="not a worktree"):
        ensure("web")
    assert notes.read_text() == "mine"
