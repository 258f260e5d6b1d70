import os

import pytest

from morse_core import InputError
from morse_core.harnesses import roles
from morse_core.settings import Profile, Settings
from tests.harnesses.desk import save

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
def test_a_role_reads_the_same_however_it_was_saved(desk, text):
    save(desk.project / ".morse/roles/Backend.MD", text)
    role = roles.find("@backend", desk.settings)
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
def test_a_broken_role_is_refused_and_no_farther_one_stands_in(desk, content, cause):
    save(desk.project / OWN, content)
    save(desk.home / OWN, CLEAN)
    with pytest.raises(InputError, match=cause):
        roles.find("backend", desk.settings)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            "Use: <example>\nuser: hi\nname: x\n</example>",
            "Use: <example> user: hi name: x </example>",
        ),
        ('"Ship \\ud83d\\ude80"', "Ship 🚀"),
    ],
)
def test_a_claude_agents_description_keeps_its_examples_and_emoji(desk, written, meant):
    text = f"---\nname: backend\ndescription: {written}\nmodel: opus\n---\nGo."
    save(desk.project / ".claude/agents/any.md", text)
    assert roles.find("backend", desk.settings).profile.description == meant


def test_the_nearest_role_wins(desk, monkeypatch):
    here, shared = desk.project / "api", desk.home / "shared"
    agent = "---\nname: backend\n---\n"
    nearest_first = [
        save(here / OWN, CLEAN),
        save(desk.project / OWN, CLEAN),
        save(shared / "backend.md", CLEAN),
        save(desk.home / OWN, CLEAN),
        save(desk.project / ".claude/agents/x.md", agent),
        save(desk.project / ".codex/agents/y.toml", 'name = "backend"'),
        save(desk.home / ".claude/agents/z.md", agent),
        save(desk.home / ".codex/agents/backend.toml", ""),
    ]
    monkeypatch.chdir(here)
    settings = Settings({"MORSE_ROLES": f"/nowhere{os.pathsep}{shared}"})
    assert [path for path, _ in roles.survey(settings).skipped] == nearest_first[1:]
    for path in nearest_first:
        assert roles.find("backend", settings).path == path
        assert (roles.find("backend", settings, plugins=False) is None) == ("agents" in path.parts)
        path.unlink()


def test_other_programs_agents_load_as_people_write_them(desk):
    description = r'Use when: issue #4 bites. Example:\n user: "help" <commentary>x</commentary>'
    front = f"name: reviewer\ndescription: {description}\ntools: *\ncolor: #f00"
    save(desk.project / ".claude/agents/code review.md", f"---\n{front}\n---\nFind bugs.")
    long = f'name = "Doc Writer"\ndescription = "{"x" * 3000}"\ndeveloper_instructions = "Write."'
    save(desk.project / ".codex/agents/docs.toml", f"\ufeff{long}")
    reviewer, docs = (roles.find(name, desk.settings) for name in ("reviewer", "docs"))
    assert (reviewer.profile.description, reviewer.guidance) == (description, "Find bugs.")
    assert (len(docs.profile.description), docs.guidance) == (2000, "Write.")


@pytest.mark.parametrize("link", [OWN, ".morse/roles"])
def test_a_link_that_leaves_its_folder_is_refused(desk, link):
    private = save(desk.home / "notes/backend.md", "private")
    (desk.project / link).parent.mkdir(parents=True)
    (desk.project / link).symlink_to(private if link == OWN else private.parent)
    done = desk.run("prompt", "backend")
    assert (done.returncode, done.stdout) == (3, "")
    assert "link that leaves its folder" in done.stderr


def test_roles_lists_what_it_found_where_it_looked_and_what_it_skipped(desk):
    desk.out("roles", "new", "backend")
    save(desk.project / ".claude/agents/README.md", "Our agents")
    save(desk.project / ".morse/roles/loud.md", "---\ndescription: \x1b[2Jhi\n---\n\x1b[2J")
    os.mkfifo(desk.project / ".morse/roles/pipe.md")
    listed = desk.out("roles")
    assert str(desk.project / OWN) in listed
    assert f"{desk.home}/.codex/agents (no such folder)" in listed
    assert "README.md: It has no front matter" in listed
    assert "pipe.md: It is not a regular file" in listed
    assert "\x1b" not in listed + desk.out("prompt", "loud")
    assert [role["name"] for role in desk.json("roles")["roles"]] == ["backend", "loud"]
    assert "already exists" in desk.run("roles", "new", "Backend").stderr
