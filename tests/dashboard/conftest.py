import pytest

from morse_core import Mailbox
from morse_core.clock import system_clock
from tests.dashboard.watcher import watching
from tests.support import Clock


@pytest.fixture
def clock():
    """Starts now, since what the person does at the dashboard is timed by the real one."""
    clock = Clock()
    clock.wall, clock.steady = system_clock()
    return clock


@pytest.fixture
def watch(room, clock):
    def open_dashboard(size=(140, 40)):
        return watching(Mailbox(environ=room.env, clock=clock), size)

    return open_dashboard
