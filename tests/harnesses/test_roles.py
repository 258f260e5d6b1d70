import os

import pytest

from morse_core import InputError
from morse_core.config.settings import Settings
from morse_core.harnesses.roles import finder
from morse_core.types.agents import Profile
from tests.config.test_rooms import git, repository
from tests.harnesses.workspace import save

CLEAN = "---\nrole: API\ndescription: Owns the API\nskills: [sql, http]\n---\nBe terse.\nTest.\n"
OWN = ".morse/roles/backend.md"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("\nskills", "\n\n# tags\nskills").replace("---\n", "--- \n"),
        CLEAN.replace("role:", "Role :").replace("skills", "SKILLS"),
        CLEAN.replace("role:", "'role':").replace("skills:", '"skills":'),
        CLEAN.replace("[sql, http]", "sql, http  # so far"),
        CLEAN.replace("[sql, http]", "\n- sql\n- 'http'"),
        CLEAN.replace("Owns the API", ">\n  Owns the\n  API"),
        CLEAN.replace("Owns the API", '"Owns the API"'),
        CLEAN.replace("\nrole", "\n  role").replace("\ndes", "\n  des").replace("\nsk", "\n  sk"),
    ],
)
def test_a_role_reads_the_same_however_it_was_saved(workspace, text):
    save(workspace.project / ".morse/roles/Backend.MD", text)
    role = finder.find("@backend", workspace.settings)
    assert role.profile == Profile("API", "Owns the API", ("sql", "http"))
    assert role.guidance == "Be terse.\nTest."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("---\nrole: API\nBe terse.", "not closed"),
        (CLEAN.replace("skills", "skill"), "Write 'skills'"),
        (CLEAN.replace("http]", "http"), "skills cannot be read"),
        (CLEAN.replace("role: API", "role: [a, b]"), "role is not text"),
        (CLEAN.replace("Owns", "x" * 2000), "limit is 2,000"),
        (CLEAN + "\0", "NUL"),
        (CLEAN + "x" * 100_000, "over the limit"),
    ],
    ids=range(8),
)
def test_a_broken_role_is_refused_and_no_farther_one_stands_in(workspace, content, cause):
    save(workspace.project / OWN, content)
    save(workspace.home / OWN, CLEAN)
    with pytest.raises(InputError, match=cause):
        finder.find("backend", workspace.settings)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use: <example>\nuser: hi\nname: x\n</example>", "Use:"),
        (
            r"Reviews.\n\nExamples:\n<example>a</example>\n<example>b</example> Fast.",
            "Reviews. Fast.",
        ),
        (r'"Reviews.\\n\nAsk it. <Example>never closed"', "Reviews. Ask it."),
        ("<example>a</example>", None),
        ('"Ship \\ud83d\\ude80"', "Ship 🚀"),
    ],
)
def test_a_claude_agents_description_loses_its_examples_and_keeps_its_emoji(
    workspace, written, meant
):
    text = f"---\nname: backend\ndescription: {written}\nmodel: opus\n---\nGo."
    save(workspace.project / ".claude/agents/any.md", text)
    assert finder.find("backend", workspace.settings).profile.description == meant


def test_the_nearest_role_wins(workspace, monkeypatch):
    here, shared = workspace.project / "api", workspace.home / "shared"
    agent = "---\nname: backend\n---\n"
    nearest_first = [
        save(here / OWN, CLEAN),
        save(workspace.project / OWN, CLEAN),
        save(shared / "backend.md", CLEAN),
        save(workspace.home / OWN, CLEAN),
        save(workspace.project / ".claude/agents/x.md", agent),
        save(workspace.project / ".codex/agents/y.toml", 'name = "backend"'),
        save(workspace.home / ".claude/agents/z.md", agent),
        save(workspace.home / ".codex/agents/backend.toml", ""),
    ]
    monkeypatch.chdir(here)
    settings = Settings({"MORSE_ROLES": f"/nowhere{os.pathsep}{shared}"})
    assert [path for path, _ in finder.list_roles(settings).skipped] == nearest_first[1:]
    for path in nearest_first:
        assert finder.find("backend", settings).path == path
        assert (finder.find("backend", settings, plugins=False) is None) == ("agents" in path.parts)
        path.unlink()


def test_other_programs_agents_load_as_people_write_them(workspace):
    description = r'Use when: issue #4 bites. Example:\n user: "help" <commentary>x</commentary>'
    front = f"name: reviewer\ndescription: {description}\ntools: *\ncolor: #f00"
    save(workspace.project / ".claude/agents/code review.md", f"---\n{front}\n---\nFind bugs.")
    long = f'name = "Doc Writer"\ndescription = "{"x" * 3000}"\ndeveloper_instructions = "Write."'
    save(workspace.project / ".codex/agents/docs.toml", f"\ufeff{long}")
    reviewer, docs = (finder.find(name, workspace.settings) for name in ("reviewer", "docs"))
    assert (reviewer.profile.description, reviewer.guidance) == (
        'Use when: issue #4 bites. Example: user: "help"',
        "Find bugs.",
    )
    assert (len(docs.profile.description), docs.guidance) == (300, "Write.")


@pytest.mark.parametrize("link", [OWN, ".morse/roles"])
def test_a_link_that_leaves_its_folder_is_refused(workspace, link):
    private = save(workspace.home / "notes/backend.md", "private")
    (workspace.project / link).parent.mkdir(parents=True)
    (workspace.project / link).symlink_to(private if link == OWN else private.parent)
    done = workspace.run("prompt", "backend")
    assert (done.returncode, done.stdout) == (3, "")
    assert "link that leaves its folder" in done.stderr


def test_roles_lists_what_it_found_where_it_looked_and_what_it_skipped(workspace):
    workspace.out("roles", "new", "backend")
    save(workspace.project / ".claude/agents/README.md", "Our agents")
    save(workspace.project / ".morse/roles/loud.md", "---\ndescription: \x1b[2Jhi\n---\n\x1b[2J")
    os.mkfifo(workspace.project / ".morse/roles/pipe.md")
    listed = workspace.out("roles")
    assert str(workspace.project / OWN) in listed
    assert f"{workspace.home}/.codex/agents (no such folder)" in listed
    assert "README.md: It has no front matter" in listed
    assert "pipe.md: It is not a regular file" in listed
    assert "\x1b" not in listed + workspace.out("prompt", "loud")
    assert [role["name"] for role in workspace.json("roles")["roles"]] == ["backend", "loud"]
    assert "already exists" in workspace.run("roles", "new", "Backend").stderr


def test_subfolders_and_the_users_own_links_are_followed(workspace):
    agents, dotfiles = workspace.home / ".claude/agents", workspace.home / "dotfiles"
    deep = save(agents / "eng/reviewer.md", "---\nname: pack-reviewer\n---\nDeep.")
    (agents / "one.md").symlink_to(save(dotfiles / "one.md", "---\nname: one\n---\n"))
    (agents / "more").symlink_to(save(dotfiles / "more/two.md", "---\nname: two\n---\n").parent)
    (agents / "eng/circle").symlink_to(agents)
    (workspace.project / ".morse/roles").mkdir(parents=True)
    (workspace.project / ".morse/roles/out").symlink_to(dotfiles)
    listing = finder.list_roles(workspace.settings)
    assert [role.name for role in listing.roles] == ["one", "pack-reviewer", "two"]
    assert [path.name for path, _ in listing.skipped] == ["out"]
    assert finder.find("reviewer", workspace.settings).path == deep
    named = save(agents / "zoo/other.md", "---\nname: reviewer\n---\n")
    assert finder.find("reviewer", workspace.settings).path == named


def test_a_worktree_has_the_roles_of_its_main_checkout(workspace, monkeypatch):
    main, linked = repository(workspace.home / "store"), workspace.home / "feature"
    git(main, "worktree", "add", linked)
    monkeypatch.chdir(linked)
    for top in (main, linked):
        path = save(top / OWN, CLEAN)
        assert finder.find("backend", workspace.settings).path == path


def test_the_role_option_picks_a_file_which_may_pick_the_harness(workspace):
    text = "---\nharness: Codex\nmodel: big\n---\nOwn the pages."
    own, frontend = (
        save(workspace.project / OWN, CLEAN),
        workspace.project / ".morse/roles/frontend.md",
    )
    save(frontend, text)
    env = (plan := workspace.plan("--role", "frontend"))["env"]
    assert (plan["role"], env["MORSE_HARNESS"], env["MORSE_ROLE"]) == (
        str(frontend),
        "codex",
        "frontend",
    )
    assert finder.find("backend", workspace.settings, role="Team lead").path == own
    told = workspace.out("join", "frontend", "--dry-run", "--harness", "claude")
    assert ("in Claude Code" in told, "Ignored in the role file: model." in told) == (True, True)
    assert workspace.out("prompt", "web2", "--role", "frontend").endswith("Own the pages.\n")
    save(frontend, text.replace("Codex", "emacs"))
    assert "frontend.md. 'emacs' is not a harness" in workspace.run("join", "frontend").stderr
