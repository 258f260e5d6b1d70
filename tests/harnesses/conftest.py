import pytest

from tests.harnesses.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    made = Workspace(tmp_path.resolve())
    monkeypatch.chdir(made.project)
    monkeypatch.setenv("HOME", str(made.home))
    yield made
    made.close()


@pytest.fixture
def joined(workspace):
    """The agent `backend` is in the room."""
    workspace.out("register", "--as", "backend")
    return workspace
