"""Which room a folder means."""

import os
import subprocess

import pytest

from morse_core import Mailbox
from morse_core.config.location import Location, checkout, locate


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    identity += ["-c", "protocol.file.allow=always"]
    subprocess.run(["git", *identity, "-C", folder, *words], check=True, capture_output=True)


def repository(folder, *options):
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main", *options)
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


def test_submodules_belong_to_their_superproject_in_every_worktree(tmp_path):
    base = tmp_path.resolve()
    shop, lib, linked = repository(base / "shop"), repository(base / "lib"), base / "feature"
    git(lib, "submodule", "add", repository(base / "inner"))
    git(lib, "commit", "-m", "inner")
    git(shop, "submodule", "add", lib, "third party/lib")
    git(shop, "commit", "-m", "lib")
    git(shop, "worktree", "add", "-b", "fix/cart", linked)
    for top in (shop, linked):
        git(top, "submodule", "update", "--init", "--recursive")
    git(shop, "submodule", "add", repository(shop / "embedded"), "embedded")
    git(shop / "embedded", "worktree", "add", base / "of-embedded")
    git(linked / "third party/lib", "worktree", "add", base / "of-lib")
    (base / "link").symlink_to(linked / "third party")
    inside = [shop / "third party/lib/inner", base / "link/lib/inner", shop / "embedded"]
    for folder in (*inside, base / "of-lib", base / "of-embedded", shop / ".git/modules"):
        assert locate(None, folder) == Location("shop", os.fsencode(shop)), folder
    assert checkout(inside[0]) == checkout(inside[2]) == (shop, "main", shop)
    assert checkout(inside[1]) == (linked, "fix/cart", shop)
    assert locate(None, repository(shop / "a-clone")).name == "a-clone"
    git(linked, "checkout", "--detach")
    (linked / ".git").write_bytes(b"gitdir: ../shop/.git/worktrees/feature\r\n")
    assert (checkout(linked), checkout(base)) == ((linked, None, shop), None)


@pytest.mark.parametrize(("bare", "origin"), [("shop.git", "shop.git"), ("shop/.bare", "shop")])
def test_a_bare_repository_is_one_room_from_inside_too(tmp_path, bare, origin):
    base = tmp_path.resolve()
    git(base, "clone", "--bare", repository(base / "seed"), bare)
    git(base / bare, "worktree", "add", base / "one")
    for folder in (base / "one", base / bare, base / bare / "refs", base / origin):
        assert locate(None, folder) == Location("shop", os.fsencode(base / origin)), folder
    assert checkout(base / "one") == (base / "one", "one", None)


@pytest.mark.anyio
@pytest.mark.parametrize("apart", ["data.git", ".data", "link"])
async def test_a_git_folder_kept_apart_is_one_room_and_keeps_its_mail(room, monkeypatch, apart):
    base, env = room.folder.resolve(), {k: v for k, v in room.env.items() if k != "MORSE_ROOM"}
    (base / "shop").mkdir()
    monkeypatch.chdir(base / "shop")
    async with Mailbox(environ=env) as box:  # this ties the room to the work tree
        await box.acting_as().send("operator", "earlier")
    git(base / "shop", "init", "--separate-git-dir", base / apart)
    if apart == "link":
        (base / "shop/.git").unlink()
        (base / "shop/.git").symlink_to(base / apart)
    git(base / "shop", "commit", "--allow-empty", "-m", "start")
    git(base / "shop", "worktree", "add", base / "feature")
    for folder in ("shop", "feature"):
        monkeypatch.chdir(base / folder)
        async with Mailbox(environ=env) as box:
            await box.acting_as().send("operator", folder)
            assert (box.room, len(await box.history(query="earlier"))) == ("shop", 1)
