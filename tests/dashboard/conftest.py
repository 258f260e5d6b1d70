import pytest

from morse_core import service
from tests.dashboard.driver import watching


@pytest.fixture
def watch(room, clock):
    def open_dashboard(size=(140, 40), **env):
        return watching(service.connect(environ=room.env | env, clock=clock), size)

    return open_dashboard
