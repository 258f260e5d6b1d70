import pytest

from tests.harnesses.desk import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    made = Desk(tmp_path.resolve())
    monkeypatch.chdir(made.project)
    monkeypatch.setenv("HOME", str(made.home))
    yield made
    made.close()


@pytest.fixture
def joined(desk):
    """The agent `backend` is in the room."""
    desk.out("register", "--as", "backend")
    return desk
