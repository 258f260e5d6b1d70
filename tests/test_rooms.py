"""Which room a folder means."""

import subprocess

import pytest


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, "-C", folder, *words], check=True, capture_output=True)


def repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "start")
    return folder


@pytest.fixture
def room_at(room):
    return lambda folder: room.json("register", agent="api", cwd=folder, MORSE_ROOM=None)["room"]


def test_a_repository_has_one_room_and_its_namesake_another(room, room_at):
    ours, theirs = repository(room.folder / "a/store"), repository(room.folder / "b/Store")
    (ours / "src").mkdir()
    git(ours, "worktree", "add", room.folder / "feature")
    folders = [ours, theirs, ours / "src", room.folder / "feature", theirs]
    assert list(map(room_at, folders)) == ["store", "Store-2", "store", "store", "Store-2"]


def test_worktrees_of_a_bare_repository_share_a_room(room, room_at):
    git(room.folder, "clone", "--bare", repository(room.folder / "seed"), "store.git")
    for name in ("one", "two"):
        git(room.folder / "store.git", "worktree", "add", room.folder / name)
    assert room_at(room.folder / "one") == room_at(room.folder / "two") == "store"


def test_a_plain_folder_gives_its_name_as_far_as_a_name_allows(room, room_at):
    (room.folder / ".git").mkdir()  # an empty one makes no repository
    (room.folder / "my app (v2)").mkdir()
    assert room_at(room.folder / "my app (v2)") == "my-app--v2"


def test_the_room_option_works_on_either_side_and_beats_the_environment(room):
    assert room.json("--room", "One", "register", agent="api")["room"] == "One"
    assert room.json("roster", "--room=one")["room"] == "One"
    assert [entry["name"] for entry in room.json("rooms")["rooms"]] == ["One"]
    assert "valid room" in room.error("roster", "--room", "../up")
