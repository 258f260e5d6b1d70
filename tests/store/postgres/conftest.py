import pytest

from tests.support import Room


@pytest.fixture
def room(tmp_path, database):
    """Its processes use the database themselves, as a server's host does."""
    with Room(tmp_path, database, fresh=False) as room:
        yield room
